"""Reads the add_ops_compile_options lines of an op's CMakeLists.txt files, without running CMake."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from ascendc.compiler.projects import chip_families, compile_options
from ascendc.compiler.projects.compile_options import KernelOptions

_TOKEN = re.compile(
    r"""\#\[(?P<level>=*)\[.*?\](?P=level)\] | \#[^\n]*
    | (?P<mark>[()]) | "(?P<quoted>(?:\\.|[^"\\])*)" | (?P<plain>(?:\\.|"(?:\\.|[^"\\])*"|[^\s()\#"\\])+)""",
    re.VERBOSE | re.DOTALL,
)
_BLOCKS = ("if", "foreach", "while", "function", "macro")
_KEYWORDS = ("OP_NAME", "COMPUTE_UNIT", "OPTIONS")
_VARIABLE = re.compile(r"\$(?:ENV|CACHE)?\{([^{}]*)\}|\$<")


def kernel_options(op: str, project: Path, folders: Iterable[Path]) -> KernelOptions:
    """Reads the file in each of the op's `folders`, and those above them up to the project's. Inner ones win."""
    places = {above for folder in folders for above in (folder, *folder.parents) if above.is_relative_to(project)}
    files = [place / "CMakeLists.txt" for place in sorted(places) if (place / "CMakeLists.txt").is_file()]
    options, family = KernelOptions(), chip_families.current()
    for file in files:
        variables = dict.fromkeys(["CMAKE_CURRENT_SOURCE_DIR", "CMAKE_CURRENT_LIST_DIR"], file.parent)
        variables |= dict.fromkeys(["CMAKE_SOURCE_DIR", "PROJECT_SOURCE_DIR"], files[0].parent)
        for name, arguments, is_conditional in _commands(os.fsdecode(file.read_bytes())):
            if name != "add_ops_compile_options":
                continue
            given, families = _options_for(op, arguments)
            if 0 < len(families) < len(chip_families.FAMILIES):
                options.only_for = family
            if family in families:
                words = _expanded(given, variables, file, is_conditional=is_conditional)
                found = compile_options.parse(words, file)
                options.include_dirs += found.include_dirs
                options.defines |= found.defines
    return options


def _commands(text: str) -> Iterator[tuple[str, list[str], bool]]:
    """Yields each name and its arguments, and whether it is inside an `if`, a loop or a function."""
    name, parentheses, blocks = "", 0, 0
    arguments: list[str] = []
    for token in _TOKEN.finditer(text):
        if token["mark"]:
            parentheses += 1 if token["mark"] == "(" else -1
            if parentheses == 0:
                blocks += (name in _BLOCKS) - (name.startswith("end") and name[3:] in _BLOCKS)
                yield name, arguments, blocks != 0
        elif word := token["quoted"] or token["plain"]:
            if parentheses == 0:
                name, arguments = word.lower(), []
            else:
                arguments += re.sub(r"\\(.)", r"\1", word).split(";")


def _options_for(op: str, arguments: list[str]) -> tuple[list[str], set[str]]:
    """Returns the options, and the families on which they apply. The op is named first, with or without OP_NAME."""
    values: dict[str, list[str]] = {keyword: [] for keyword in _KEYWORDS}
    current = values["OP_NAME"]
    for argument in arguments:
        if argument in values:
            current = values[argument]
        else:
            current.append(argument)
    is_for_op = any(name == op or name.upper() == "ALL" for name in values["OP_NAME"])
    families = map(chip_families.family_of, values["COMPUTE_UNIT"] or chip_families.FAMILIES)
    return values["OPTIONS"], {family for family in families if family and is_for_op}


def _expanded(words: list[str], variables: dict[str, Path], file: Path, *, is_conditional: bool) -> Iterator[str]:
    for word in compile_options.joined(words):
        if is_conditional:
            if word.startswith("-D"):  # Without it, the kernel may compute something else.
                _warn(file, word, "whether it applies")
        elif all(found[1] in variables for found in _VARIABLE.finditer(word)):
            yield _VARIABLE.sub(lambda found: str(variables[found[1]]), word)
        elif not word.startswith("-I"):  # A header that is missing is looked for anyway.
            _warn(file, word, "its value")


def _warn(file: Path, option: str, unknown: str) -> None:
    print(
        f"ascendc: {file}: the option {option} is left out, since only CMake knows {unknown}. If the kernel needs it, "
        "pass it with -D or in defines=.",
        file=sys.stderr,
    )
