"""Builds a source's cube half, decides which cores its kernels run on, and packs it for the vector half to carry."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ascendc._errors import BuildError
from ascendc.compiler.build import toolchain
from ascendc.compiler.frontend import cube_half, task_types
from ascendc.compiler.frontend.cube_half import CubeHalf
from ascendc.compiler.frontend.launches import string_literal
from ascendc.compiler.frontend.unit import Unit

# The strings of ascendc_key_of in launch.h, as g++ and clang++ spell them.
_LAUNCHED = re.compile(rb"const char ?\* ?ascendc_key_of\(\) \[(?:with auto )?kernel = &?([^\0]*)\]")
_UNNAMED_NAMESPACE = re.compile(r"(?:\{anonymous\}|<unnamed>|\(anonymous namespace\))::")
# The marks of core_kinds.h.
_VECTOR_WORK, _CUBE_WORK, _CUBE_MEMORY = b"ascendc: vector work", b"ascendc: cube work", b"ascendc: cube memory"
# The built code is searched for those strings, so it must not be left to the linker to generate.
_FLAGS = ("-fno-lto",)


class Options(NamedTuple):
    exported: Sequence[str] = ()  # Kernels that are launched by name, from outside the source.
    hidden_folder: Path | None = None  # Is cut from the file names in the device code.
    compile_object: Callable[[str, Sequence[str], Path], None] | None = None  # Takes text, flags and the output.


def build(
    half: CubeHalf, vector_object: Path, unit: Unit, flags: Sequence[str], scratch: Path, options: Options
) -> Path:
    """Returns an object to link with `vector_object`."""
    exported, hidden_folder, compile_object = options
    vector_code = vector_object.read_bytes()
    kernels = {name: name for name in (*exported, *half.plain_kernels)}
    for match in _LAUNCHED.finditer(vector_code):
        kernels[os.fsdecode(match[0])] = _UNNAMED_NAMESPACE.sub("", os.fsdecode(match[1]))
    entries = {key: entry for key, name in kernels.items() if (entry := _entry_in(name, half))}

    compiled, library = scratch / "cube.o", scratch / "cube.so"
    text = half.text + _table([kernels[key] for key in entries])
    flags = [*flags, *_FLAGS, "-fPIC", "-fvisibility=hidden", "-ffunction-sections", "-w"]
    try:
        if compile_object:
            compile_object(text, flags, compiled)
        else:
            unit.compile(text, [*flags, "-c", "-o", compiled], scratch)
    except BuildError as error:
        raise cube_half.in_cube_half(error) from None
    has_symbols = any(flag.startswith("-g") for flag in flags)
    # A host function that only shares a name with device code is dropped, since what it calls may not be here.
    linking = ["-shared", "-Wl,-Bsymbolic,--gc-sections", *([] if has_symbols else ["-s"])]
    toolchain.run_compiler([compiled, *linking, "-o", library], unit.source, scratch)

    # As with the vendor's toolchain, the whole source decides for each entry that declares nothing.
    # A copy's memories are known only when it runs, so buffers that the cube half alone reserves stand for its copies.
    cube_code = compiled.read_bytes()
    if _CUBE_WORK in cube_code or (_CUBE_MEMORY in cube_code and _CUBE_MEMORY not in vector_code):
        deduced = task_types.MIXED if _VECTOR_WORK in vector_code else task_types.CUBE_ONLY
    else:
        deduced = task_types.VECTOR_ONLY
        half.refuse_lost_write()
    cores = {name: declared or deduced for name, declared in half.entries.items()}
    source, packed = scratch / "cube_data.cpp", scratch / f"{half.symbol}.o"
    rows = [(key, cores[entry]) for key, entry in entries.items()]
    source.write_text(_data(half, library, rows, cores, hidden_folder), encoding="utf-8")
    toolchain.run_compiler(
        [source, f"-I{toolchain.RUNTIME_INCLUDE}", "-fPIC", "-c", "-o", packed], unit.source, scratch
    )
    return packed


def compile_both(half: CubeHalf, text: str, unit: Unit, flags: Sequence[str], output: Path, scratch: Path) -> str:
    """Builds the vector half's `text` and the cube half into one object, and returns the warnings."""
    vector = scratch / "vector.o"
    warnings = unit.compile(text, [*flags, *_FLAGS, "-c", "-o", vector], scratch)
    packed = build(half, vector, unit, flags, scratch, Options())
    toolchain.run_compiler([vector, packed, "-r", "-nostdlib", "-o", output], unit.source, scratch)
    return warnings


def _entry_in(kernel: str, half: CubeHalf) -> str | None:
    """A launch stub names an entry as a template argument."""
    return next((word for word in re.findall(r"\b\w+\b(?!::)", kernel) if word in half.entries), None)


def _table(kernels: Sequence[str]) -> str:
    rows = "".join(f"::ascendc::exports::entry_of<&::{name}>(&::{name}), " for name in kernels)
    return (
        '\n# 1 "<the kernels that run on cube cores>"\n'
        'extern "C" __attribute__((visibility("default"))) AscendcEntry ascendc_cube_entries(size_t position) {\n'
        f"  static constexpr AscendcEntry entries[] = {{{rows}nullptr}};\n"
        "  return entries[position];\n"
        "}\n"
    )


def _data(
    half: CubeHalf,
    library: Path,
    rows: Sequence[tuple[str, task_types.Cores]],
    cores: dict[str, task_types.Cores],
    hidden_folder: Path | None,
) -> str:
    """Returns C++ that defines what `CubeHalf.connect` declares. It is weak, since a source may be linked twice."""
    define = 'extern "C" __attribute__((weak, visibility("hidden"))) const'
    included = f".pushsection .rodata; {half.symbol}_library: .incbin {string_literal(str(library))}; .popsection"
    kernels = "".join(f"{{{string_literal(key)}, {{{each.vector}, {each.cube}}}}}, " for key, each in rows)
    fields = f"{half.symbol}_library, {library.stat().st_size}, {string_literal(half.device_code(hidden_folder))}"
    lines = [
        "#include <ascendc/kernel_abi.h>",
        f"asm({string_literal(included)});",
        f'extern "C" __attribute__((visibility("hidden"))) const char {half.symbol}_library[];',
        f"static const AscendcMixedKernel kernels[] = {{{kernels}{{}}}};",
        f"{define} AscendcCubeHalf {half.symbol} = {{{fields}, kernels, {len(rows)}}};",
        *(f"{define} bool {half.symbol}_is_used_by_{name} = {each.cube};" for name, each in cores.items()),
    ]
    return "\n".join([*lines, ""])
