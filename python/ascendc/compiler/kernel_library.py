"""Recipes for kernel libraries: code with no torch in it, which exports entries or struct layouts."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from ascendc import _paths
from ascendc.compiler import dtype_macros, exports, toolchain
from ascendc.compiler.artifact import Product, Recipe
from ascendc.compiler.launches import rewrite_launches
from ascendc.compiler.outline import Outline, outline
from ascendc.compiler.toolchain import Variant
from ascendc.compiler.unit import Unit


class Facts(TypedDict):
    outline: Outline
    dtype_names: list[str]  # Each <NAME> whose DTYPE_<NAME> is still to be chosen.
    exports: list[str]


def recipe(unit: Unit, variant: Variant, expressions: Sequence[str] | None = None, *, to_ship: bool = False) -> Recipe:
    """With no `expressions`, the source's base library: each entry that needs no choice made, and those it lists.

    A library `to_ship` goes to other machines, so it depends on none of this one's system headers or paths.
    """

    debug_flags = toolchain.debug_flags()

    def build(scratch: Path) -> Product:
        flags = ["-std=c++17", "-fvisibility=hidden", *toolchain.LANGUAGE_FLAGS, *variant.flags, *debug_flags]
        if to_ship:
            flags.append(f"-ffile-prefix-map={unit.source.parents[1]}{os.sep}=")
        tokens = unit.preprocess(flags, scratch, headers=[toolchain.LANGUAGE_HEADER, toolchain.TRAP_HEADER])
        system = [] if to_ship else [path for path in tokens.system_files if not path.is_relative_to(scratch)]
        inputs = [*tokens.files, *system]
        names, dtype_names = outline(tokens), dtype_macros.needed(tokens, unit.defines)
        if expressions is None and dtype_names:
            return Product(None, inputs, Facts(outline=names, dtype_names=dtype_names, exports=[]))
        wanted = _base_exports(names) if expressions is None else list(expressions)
        text, library = rewrite_launches(tokens), scratch / "kernels.so"
        runtime = [f"-L{_paths.library_dir()}", "-lascendc_runtime"] if text != tokens.text else []
        compiled = scratch / "kernels.o"
        unit.compile(
            text + exports.table(wanted),
            [*flags, *toolchain.TRAP_FLAGS, "-Wno-invalid-offsetof", "-c", "-o", compiled],
            scratch,
        )
        toolchain.run_compiler([compiled, "-shared", "-Wl,-z,defs", *runtime, "-o", library], unit.source, scratch)
        return Product(library, inputs, Facts(outline=names, dtype_names=dtype_names, exports=wanted))

    identity = ["host", toolchain.sdk_identity(), unit.identity, variant.name, debug_flags, expressions]
    return Recipe(identity, unit.source.parent, build)


def _base_exports(names: Outline) -> list[str]:
    plain = [name for name, entry in names["entries"].items() if not entry["is_template"]]
    return [exports.of_kernel(instance) for instance in (*plain, *names["instantiations"])]
