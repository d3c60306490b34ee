"""Recipes for kernel libraries: code with no torch in it, which exports entries or struct layouts."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from ascendc import _paths
from ascendc.compiler.build import toolchain
from ascendc.compiler.build.artifact import BuildOutput, Recipe
from ascendc.compiler.build.toolchain import Variant
from ascendc.compiler.frontend import cube_half, device_code, dtype_macros, exports
from ascendc.compiler.frontend.launches import drop_launches, launched, rewrite_launches
from ascendc.compiler.frontend.outline import Outline, StructOutline, entry_bodies, function_bodies, outline
from ascendc.compiler.frontend.tiling import binding, markers
from ascendc.compiler.frontend.tiling.binding import HostTiling
from ascendc.compiler.frontend.tokens import Tokens
from ascendc.compiler.frontend.unit import Unit
from ascendc.compiler.targets import precompiled


class Metadata(TypedDict):
    outline: Outline
    dtype_names: list[str]  # Each <NAME> whose DTYPE_<NAME> is still to be chosen.
    dtypes_by_entry: dict[str, list[str]]  # By unqualified name, those that each of several entries uses.
    taken_names: list[str]  # Those of the dtype macros that the source declares for itself.
    formats: dict[str, str]  # The FORMAT_ macros that every build needs.
    keys: dict[str, markers.Keys]  # By unqualified name, for each entry that depends on the tiling key.
    library_tilings: dict[str, StructOutline]
    exports: list[str]
    device_code: str  # What the cuda engine compiles.


def recipe(unit: Unit, variant: Variant, expressions: Sequence[str] | None = None, *, to_ship: bool = False) -> Recipe:
    """With no `expressions`, the source's base library: each entry that needs no choice made, and those it lists.

    A library `to_ship` goes to other machines, so it depends on none of this one's system headers or paths.
    """

    debug_flags = toolchain.debug_flags() or toolchain.quick_flags(unit.defines)

    def build(scratch: Path) -> BuildOutput:
        flags = ["-std=c++17", "-fvisibility=hidden", *toolchain.LANGUAGE_FLAGS, *variant.flags, *debug_flags]
        if to_ship:
            flags.append(f"-ffile-prefix-map={unit.source.parents[1]}{os.sep}=")

        def preprocess(unit: Unit) -> Tokens:
            return unit.preprocess(flags, scratch, headers=[toolchain.LANGUAGE_HEADER, toolchain.TRAP_HEADER])

        tokens = preprocess(unit)
        inputs = unit.dependencies(tokens, scratch, to_ship=to_ship)
        metadata = _facts(tokens, unit)
        if expressions is None and _awaits_choices(metadata, tokens):
            binding.require_structs(tokens)
            return BuildOutput(None, inputs, metadata)
        wanted = metadata["exports"] = _base_exports(metadata["outline"]) if expressions is None else list(expressions)
        if wanted and all(map(exports.is_of_struct, wanted)):
            # A struct is asked for with no dtypes or key, and the code may not compile with the stand-ins.
            tokens = tokens.without(function_bodies(tokens))
        else:
            tokens = binding.set_system_workspaces(tokens, unit.tiling)
        tokens = _for_its_key(tokens, unit)
        if not any(map(exports.is_of_struct, wanted)):
            instances = [*map(exports.instance_in, wanted), *([] if unit.tiling else launched(tokens))]
            cube_half.refuse(unit, tokens, lambda cube: _for_its_key(preprocess(cube), unit), flags, scratch, instances)
        if unit.tiling:
            tokens = drop_launches(tokens)
        metadata["device_code"] = device_code.extract(tokens, hidden_folder=unit.source.parents[1] if to_ship else None)
        text, library = rewrite_launches(tokens, code=metadata["device_code"]), scratch / "kernels.so"
        runtime = [f"-L{_paths.library_dir()}", "-lascendc_runtime"] if text != tokens.text else []
        compiled = scratch / "kernels.o"
        text += exports.table(wanted)
        flags += [*toolchain.TRAP_FLAGS, "-Wno-invalid-offsetof", "-fmax-errors=200"]
        # An install leaves the user's cache alone, and debug information names the working folder.
        if to_ship or "-g" in flags:
            unit.compile(text, [*flags, "-c", "-o", compiled], scratch)
        else:
            precompiled.compile_object(unit, text, toolchain.TRAP_HEADER, flags, compiled, scratch)
        toolchain.run_compiler([compiled, "-shared", "-Wl,-z,defs", *runtime, "-o", library], unit.source, scratch)
        return BuildOutput(library, inputs, metadata)

    identity = ["host", toolchain.sdk_identity(__file__), unit.identity, variant.name, debug_flags, expressions]
    return Recipe(identity, unit.source.parent, build)


def layout_recipe(tiling: HostTiling, expression: str) -> Recipe:
    """Exports a struct that a host header defines. That needs neither a kernel nor the language, so it is quick."""

    def build(scratch: Path) -> BuildOutput:
        source, library = scratch / "layout.cpp", scratch / "layout.so"
        source.write_bytes((tiling.code + exports.table([expression])).encode(errors="surrogateescape"))
        flags = [
            "-std=c++17",
            "-fvisibility=hidden",
            *toolchain.LANGUAGE_FLAGS,
            f"-include{toolchain.HOST_HEADERS}/exports.h",
        ]
        flags += (f"-I{folder}" for folder in toolchain.LANGUAGE_INCLUDES)
        toolchain.run_compiler([*flags, source, "-shared", "-o", library], "The tiling data", scratch)
        return BuildOutput(library)

    return Recipe(["layout", toolchain.sdk_identity(__file__), tiling.code, expression], _paths.CSRC, build)


def _for_its_key(tokens: Tokens, unit: Unit) -> Tokens:
    key = unit.defines.get("ASCENDC_TILING_KEY")
    return markers.without_other_keys(tokens, int(key.removesuffix("ULL"))) if key else tokens


def _facts(tokens: Tokens, unit: Unit) -> Metadata:
    entries = entry_bodies(tokens)
    parameters = [name for entry in entries for name in entry.outline["parameters"]]
    return Metadata(
        outline=outline(tokens),
        dtype_names=dtype_macros.needed(tokens, unit.defines),
        dtypes_by_entry=dtype_macros.by_entry(tokens, entries),
        taken_names=dtype_macros.taken(tokens),
        formats=dtype_macros.formats(tokens, parameters, unit.defines),
        keys={entry.name: keys for entry in entries if (keys := markers.keys(tokens, entry, entries))},
        library_tilings=outline(Tokens(tokens.text, only=toolchain.LIBRARY_TILINGS_HEADER))["structs"],
        exports=[],
        device_code="",
    )


def _awaits_choices(metadata: Metadata, tokens: Tokens) -> bool:
    """Such a source may not compile until it has its dtypes or its key."""
    lacks_default = "NoTiling" in tokens.words and "Registered" in tokens.words
    return bool(metadata["dtype_names"] or metadata["formats"] or metadata["keys"]) or lacks_default


def _base_exports(names: Outline) -> list[str]:
    plain = [name for name, entry in names["entries"].items() if not entry["is_template"]]
    return [exports.of_kernel(instance) for instance in (*plain, *names["instantiations"])]
