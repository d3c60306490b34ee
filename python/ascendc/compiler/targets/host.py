"""Recipes for kernel libraries: shared libraries with no torch in them, which export kernels or a struct's layout."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from ascendc import _paths
from ascendc.compiler.build import toolchain
from ascendc.compiler.build.artifact import BuildOutput, Recipe
from ascendc.compiler.frontend import dtype_macros, exports
from ascendc.compiler.frontend.instance import Instance
from ascendc.compiler.frontend.outline import Outline, StructOutline, entry_bodies, outline, plain_entries
from ascendc.compiler.frontend.passes import Passes
from ascendc.compiler.frontend.tiling import binding, markers
from ascendc.compiler.frontend.tiling.binding import HostTiling
from ascendc.compiler.frontend.tokens import Tokens
from ascendc.compiler.frontend.unit import Unit
from ascendc.compiler.targets import cube_half, precompiled

_FLAGS = ("-std=c++17", "-fvisibility=hidden", *toolchain.LANGUAGE_FLAGS)
# The user waits for a checked build, whose run time goes to the checker anyway, so it is optimised less.
_CHECKED_LEVEL = ("-O1", "-ftree-vectorize")


class Metadata(TypedDict):
    outline: Outline
    dtype_names: list[str]  # Each <NAME> whose DTYPE_<NAME> is still to be chosen.
    dtypes_by_entry: dict[str, list[str]]  # If there are several entries, the <NAME>s that each uses.
    declared_names: list[str]  # The names of dtype macros that the source declares for its own use.
    formats: dict[str, str]  # The FORMAT_ macros that every build needs.
    keys: dict[str, markers.Keys]  # For each entry that depends on the tiling key. Entries are unqualified, as above.
    library_tilings: dict[str, StructOutline]
    exports: list[str]  # The kernels' names, or the struct's expression.
    device_code: str  # What the cuda engine compiles.


def recipe(instance: Instance, *, struct: str | None = None, to_ship: bool = False) -> Recipe:
    """Builds the instance's entry or, given an expression from `exports.of_struct`, that struct's layout.

    With neither, it builds the source's base library: the entries that are not templates, and the instantiations that
    the source lists. A checked one leaves those out, since they are large and often only one of them is wanted.
    A library `to_ship` goes to other machines, so it depends on none of this machine's system headers or paths.
    """
    unit = instance.configured_unit
    is_only_checked = toolchain.CHECKED_DEFINES.keys() <= unit.defines.keys()
    level_flags = toolchain.debug_flags() or (_CHECKED_LEVEL if is_only_checked else ())
    is_base = not instance.entry and not struct
    has_listed = is_base and not instance.is_checked

    def build(scratch: Path) -> BuildOutput:
        flags = [*_FLAGS, *instance.variant.flags, *level_flags]
        if hidden_folder := unit.source.parents[1] if to_ship else None:
            flags.append(f"-ffile-prefix-map={hidden_folder}{os.sep}=")
        passes = Passes(instance, flags, scratch, [toolchain.LANGUAGE_HEADER, toolchain.TRAP_HEADER])
        tokens = passes.read()
        inputs, metadata = unit.dependencies(tokens, scratch, to_ship=to_ship), _read_metadata(tokens, unit)
        kernels = [instance.name] if instance.entry else []
        if is_base:
            if _needs_choices(metadata, tokens):
                binding.require_structs(tokens)
                return BuildOutput(None, inputs, metadata)
            listed = metadata["outline"]["instantiations"] if has_listed else []
            kernels = [*plain_entries(metadata["outline"]), *listed]
        tokens = passes.prepare_library(tokens, is_for_layout=bool(struct))
        cube = None if struct else passes.read_cube_half(tokens)
        text, metadata["device_code"], has_launches = passes.lower(tokens, cube, hidden_folder=hidden_folder)
        metadata["exports"] = [struct] if struct else kernels
        symbol = cube.symbol if cube else ""
        text += exports.table([struct] if struct else (exports.of_kernel(name, symbol) for name in kernels))
        flags += [*toolchain.TRAP_FLAGS, "-Wno-invalid-offsetof", "-fmax-errors=200"]

        def compile_object(text: str, flags: Sequence[str], output: Path) -> None:
            # A precompiled header lives in the user's cache, which an install must leave alone. With debug information,
            # it would also name the folder in which it was built.
            if to_ship or "-g" in flags:
                unit.compile(text, [*flags, "-c", "-o", output], scratch)
            else:
                precompiled.compile_object(unit, text, flags, output, scratch)

        objects, library = [scratch / "kernels.o"], scratch / "kernels.so"
        compile_object(text, flags, objects[0])
        if cube:
            inputs |= unit.dependencies(cube.tokens, scratch, to_ship=to_ship)
            options = cube_half.Options(kernels, hidden_folder, compile_object)
            objects.append(cube_half.build(cube, objects[0], unit, flags, scratch, options))
        runtime = [f"-L{_paths.library_dir()}", "-lascendc_runtime"] if has_launches else []
        toolchain.run_compiler([*objects, "-shared", "-Wl,-z,defs", *runtime, "-o", library], unit.source, scratch)
        return BuildOutput(library, inputs, metadata)

    identity = ["host", toolchain.sdk_identity(__file__), instance.identity, level_flags, struct, has_listed]
    return Recipe(identity, unit.source.parent, build)


def layout_recipe(tiling: HostTiling, struct: str) -> Recipe:
    """Exports a struct that a host header defines. That needs neither a kernel nor the language, so it is quick."""

    def build(scratch: Path) -> BuildOutput:
        source, library = scratch / "layout.cpp", scratch / "layout.so"
        source.write_bytes((tiling.code + exports.table([struct])).encode(errors="surrogateescape"))
        flags = [*_FLAGS, f"-include{toolchain.HOST_HEADERS}/exports.h", *toolchain.include_flags()]
        toolchain.run_compiler([*flags, source, "-shared", "-o", library], "The tiling data", scratch)
        return BuildOutput(library)

    return Recipe(["layout", toolchain.sdk_identity(__file__), tiling.code, struct], _paths.CSRC, build)


def _read_metadata(tokens: Tokens, unit: Unit) -> Metadata:
    entries = entry_bodies(tokens)
    parameters = [name for entry in entries for name in entry.outline["parameters"]]
    return Metadata(
        outline=outline(tokens),
        dtype_names=dtype_macros.needed(tokens, unit.defines),
        dtypes_by_entry=dtype_macros.by_entry(tokens, entries),
        declared_names=dtype_macros.declared_by_source(tokens),
        formats=dtype_macros.formats(tokens, parameters, unit.defines),
        keys=markers.keys(tokens, entries),
        library_tilings=outline(Tokens(tokens.text, only=toolchain.LIBRARY_TILINGS_HEADER))["structs"],
        exports=[],
        device_code="",
    )


def _needs_choices(metadata: Metadata, tokens: Tokens) -> bool:
    """Whether the source may fail to compile until it is given dtypes or a tiling key."""
    lacks_default_struct = "NoTiling" in tokens.words and "Registered" in tokens.words
    return bool(metadata["dtype_names"] or metadata["formats"] or metadata["keys"]) or lacks_default_struct
