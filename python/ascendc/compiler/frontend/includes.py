"""Finds the paths that a build depends on: the files that it read, and where a new file would be read instead."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ascendc._paths import CSRC
from ascendc.compiler.build import source_files, toolchain
from ascendc.compiler.frontend.tokens import Tokens

_INCLUDE = re.compile(
    r"""(?:(?:\#|%:)[ \t]*(?:include(?:_next)?|import)\b|\b__has_include(?:_next)?[ \t]*\()[ \t]*
    (?:"(?P<quoted>[^"\n]+)"|<(?P<angled>[^>\n]+)>|\w)""",
    re.VERBOSE,
)
_DIRECTIVE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_MAY_NAME_A_FILE = re.compile(r'"([^"\n]+)"|<([^<>\s]+)>|([\w./+-]+\.[A-Za-z]\w*)')


class Search(NamedTuple):
    places: set[Path]  # Every path at which the preprocessor may look for a header.
    included: set[str]  # The names in an `#include`.
    tested: set[str]  # The names in a `__has_include`.


def search(files: Iterable[Path], folders: Sequence[Path], macro_names: Iterable[str] = ()) -> Search:
    """Follows the includes of these files to any depth.

    Every `#if` counts as taken, so the answer holds for any dtypes and tiling key. An include that is given by a macro
    may be any of `macro_names`.
    """
    found = Search(set(), set(), set())
    pending, scanned = list(files), set[Path]()
    for file in pending:
        if not source_files.is_readable(file) or file.stat().st_size > source_files.MAX_BYTES:
            continue
        if (identity := file.parent.resolve() / file.name) in scanned:  # A cycle through `../` has ever longer paths.
            continue
        scanned.add(identity)
        for match in _INCLUDE.finditer(source_files.code_of(file)):
            searched = folders if match["angled"] else [file.parent, *folders]
            for name in [match[match.lastgroup]] if match.lastgroup else macro_names:
                (found.tested if match[0].startswith("__") else found.included).add(name)
                new = {folder / name for folder in searched} - found.places
                found.places.update(new)
                pending += new
    return found


def source_and_headers(source: Path, folders: Sequence[Path], macros: Iterable[str]) -> list[Path]:
    """Lists every file that a build of `source` may read from these folders, without preprocessing it."""
    guesses, lines = set[str](), list(macros)
    while True:
        files = [source, *sorted(filter(source_files.is_readable, search([source], folders, guesses).places))]
        text = "\n".join(source_files.code_of(file) for file in files if file.stat().st_size <= source_files.MAX_BYTES)
        if all(match.lastgroup for match in _INCLUDE.finditer(text)):
            return files
        # A macro names a header, and that header may in turn define the name of another.
        if (names := _file_names([*_DIRECTIVE.findall(text), *lines])) <= guesses:
            return files
        guesses |= names


def dependencies(
    tokens: Tokens, include_dirs: Sequence[Path], macros: Iterable[str], scratch: Path, *, to_ship: bool = False
) -> set[Path]:
    """Many of the paths do not exist, and creating one makes the build stale. `to_ship` omits the system's."""
    folders = [*include_dirs, *([] if to_ship else toolchain.folders_from_environment())]
    system_folders = [] if to_ship else toolchain.system_folders(scratch)
    own = [file for file in tokens.files if not file.is_relative_to(scratch)]
    guesses = set(_macro_names(tokens, macros, [*folders, *{file.parent for file in own}]))
    places, included, tested = search(own, folders, guesses)
    found = {*own, *places, *(folder / name for folder in system_folders for name in included | tested)}
    if not to_ship:
        found.update(file for file in tokens.foreign_files if not file.is_relative_to(CSRC))
    if folders:  # The user's folders are searched first even for what the SDK's and the system's headers include.
        text = "\n".join(file.read_text(encoding="utf-8", errors="replace") for file in tokens.foreign_files)
        names = {match[match.lastgroup] for match in _INCLUDE.finditer(text) if match.lastgroup}
        found.update(folder / name for folder in folders for name in names)
    return {path for path in found if not path.is_relative_to(scratch)}


def _file_names(lines: Iterable[str]) -> set[str]:
    return {"".join(name) for line in lines for name in _MAY_NAME_A_FILE.findall(line)}


def _macro_names(tokens: Tokens, macros: Iterable[str], folders: Sequence[Path]) -> Iterator[str]:
    """Yields every file name that an `#include MACRO` or a `__has_include(MACRO)` may have asked for."""
    if all(match.lastgroup for match in _INCLUDE.finditer(tokens.written)):
        return
    yield from _file_names([*_DIRECTIVE.findall(tokens.written), *macros])
    for file in (*tokens.files, *tokens.foreign_files):
        yield from (str(file.relative_to(folder)) for folder in folders if file.is_relative_to(folder))
