"""Does the work of `opc`. It compiles nothing, but packs a kernel's sources and options for a build on first use."""

import ast
import fcntl
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

from ascendc._errors import BuildError
from ascendc.compiler.frontend import includes
from ascendc.compiler.projects import chip_families, compile_options, kernel_copy
from ascendc.compiler.projects.kernels import KernelSource

DESCRIPTION = "kernel.source"  # It is JSON, but the project's scripts take every .json for a compiled kernel's.
_SOURCES = "sources"
_NOT_AN_OBJECT = f"This is not an object file. ascendc-ops builds the kernel from {_SOURCES}/ on first use.\n"
# The project's scripts copy custom_compile_options.ini into each op's Python file, as these two dicts.
_OPTIONS = [re.compile(rf"^\s*custom_{scope}compile_options = (\{{.*\}}),?$", re.MULTILINE) for scope in ("all_", "")]


def pack(script: Path, entry: str, results: list[str], folder: Path, family: str) -> None:
    """`script` is the op's Python file, which is only read. The project checks for a .o and a .json of each result."""
    source = script.resolve().with_name(f"{entry}.cpp")
    if not source.is_file():
        raise BuildError(f"The kernel {source} is missing. Name the op's file in op_kernel/ {source.name}.")
    words = {each: _option_words(script, each) for each in chip_families.FAMILIES}
    only_for = family if any(other != words[family] for other in words.values()) else None
    options = compile_options.parse(words[family], script.resolve())
    folders = [source.parent, *options.include_dirs]
    files = includes.source_and_headers(source, folders, options.defines.values())
    folder.mkdir(parents=True, exist_ok=True)
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)  # An op's combinations of dtypes share the folder, and run in parallel.
        shutil.rmtree(folder / _SOURCES, ignore_errors=True)
        kernel = KernelSource(str(source), list(map(str, folders)), options.defines, only_for=only_for)
        copy = replace(kernel_copy.copy(kernel, files, folder / _SOURCES), root=_SOURCES)
        (folder / DESCRIPTION).write_text(copy.to_json(), encoding="utf-8")
    finally:
        os.close(lock)
    for name in results:
        (folder / f"{name}.o").write_text(_NOT_AN_OBJECT, encoding="utf-8")
        (folder / f"{name}.json").write_text("{}\n", encoding="utf-8")


def _option_words(script: Path, family: str) -> list[str]:
    text = os.fsdecode(script.read_bytes())
    try:
        by_chip = [ast.literal_eval(found[1]) for pattern in _OPTIONS if (found := pattern.search(text))]
    except (SyntaxError, ValueError):
        raise BuildError(f"The compile options in {script} are not plain lists. Build in an empty folder.") from None
    return [word for each in by_chip for chip in ("__ALLSOC__", family) for word in each.get(chip, ())]
