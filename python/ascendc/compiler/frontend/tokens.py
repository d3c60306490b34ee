"""Splits the user's part of a preprocessed source into tokens, and edits it.

Working after the preprocessor means that macros, headers, `#if`, comments and line endings are already dealt with,
and by the very compiler that will build the result.
"""

import bisect
import functools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ascendc._errors import BuildError
from ascendc._paths import CSRC
from ascendc.compiler.build import source_files

_LINE_MARKER = re.compile(r'^# (\d+) "((?:[^"\\\n]|\\.)*)"([ \d]*)$', re.MULTILINE)
_ESCAPE = re.compile(rb"\\([0-7]{3}|.)")
# An unclosed literal is one token too, which keeps the search linear.
_TOKEN = re.compile(
    r"""
    ^[ \t]*\#.*
    | (?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\((?s:.*?)(?:\)(?P=fence)"|\Z)
    | "(?:[^"\\\n]|\\.)*"?
    | '(?:[^'\\\n]|\\.)+'?
    | \d(?:'?\w|\.)*
    | \w+
    | :: | ->
    | \S
    """,
    re.VERBOSE | re.MULTILINE,
)
_SPLIT_OPERATOR = re.compile(r"(?<=[<>=!]) (?==)|(?<=<) (?=<)|(?<=>) (?=>)|(?<=&) (?=&)|(?<=\|) (?=\|)")
_CONDITION = re.compile(r"^[ \t]*#\s*(?:el)?if\b.*", re.MULTILINE)
_DEFINITION = re.compile(r"^[ \t]*#\s*define\s+(\w+)(.*)", re.MULTILINE)
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_OPENERS = {closer: opener for opener, closer in _CLOSERS.items()}
_MAX_DEPTH = 128  # Bounds both recursion and how often a token is visited.
MAX_CHARACTERS = 8 << 20  # Of the user's own text.

TILING_HEADER = "ascendc_tiling_data.h"  # Generated from the host's tiling headers.


class _Region(NamedTuple):
    start: int
    end: int
    file: str
    line: int


class Tokens:
    """Angle brackets are always single tokens, and a directive is one token."""

    def __init__(self, text: str, *, only: Path | None = None, also: str | None = None) -> None:
        """Skips SDK and system headers, except one named `also`. With `only`, reads just that file, whoever's it is."""
        self.text = text
        self.words: list[str] = []
        self.offsets: list[int] = []
        self._regions: list[_Region] = []
        self._system_regions: list[_Region] = []
        self._sdk_regions: list[_Region] = []
        self._line_starts: dict[int, list[int]] = {}  # Filled on demand, and keyed by a region's start.
        self._foreign: set[str] = set()
        markers = list(_LINE_MARKER.finditer(text))
        for marker, end in zip(markers, [*(marker.start() for marker in markers[1:]), len(text)], strict=False):
            line, file, flags = marker.groups()
            is_system = "1" in flags and "3" in flags and not (also and file.endswith(also))
            region = _Region(marker.end() + 1, end, _unescape(file), int(line))
            is_sdk = region.file.startswith((f"{CSRC}{os.sep}", "<"))
            if is_system or is_sdk:
                self._foreign.add(file)
            if file not in self._foreign if only is None else region.file == str(only):
                self._regions.append(region)
            elif is_sdk:
                self._sdk_regions.append(region)
            elif not region.file.endswith(TILING_HEADER):
                self._system_regions.append(region)
        self._check_size()
        for region in self._regions:
            for token in _TOKEN.finditer(text, region.start, region.end):
                self.words.append(token.group())
                self.offsets.append(token.start())
        self._check_depth()

    def _check_size(self) -> None:
        if sum(region.end - region.start for region in self._regions) > MAX_CHARACTERS:
            largest = max(self._regions, key=lambda region: region.end - region.start)
            raise BuildError(
                f"{largest.file}: with its macros expanded and its own headers included, a source may be at most "
                f"{MAX_CHARACTERS >> 20} MiB. Write a loop in place of a macro that repeats code, or split the source."
            )

    def _check_depth(self) -> None:
        expected: list[str] = []
        for index, word in enumerate(self.words):
            if word in ("(", "[", "{"):
                expected.append(_CLOSERS[word])
                if len(expected) > _MAX_DEPTH:
                    raise BuildError(
                        f"{self.location(index)}: more than {_MAX_DEPTH} brackets are open here. Close those that "
                        "were left open, or split the expression."
                    )
            elif expected and word == expected[-1]:
                expected.pop()

    @property
    def files(self) -> list[Path]:
        """The user's source and headers. A `#line` directive may name a file that does not exist."""
        return sorted(path for path in {Path(region.file).absolute() for region in self._regions} if path.is_file())

    @property
    def foreign_files(self) -> list[Path]:
        """The headers that came from the SDK or from system folders."""
        paths = {Path(_unescape(file)).absolute() for file in self._foreign}
        return sorted(path for path in paths if path.is_file())

    @functools.cached_property
    def system_text(self) -> str:
        return "".join(self.text[region.start : region.end] for region in self._system_regions)

    @functools.cached_property
    def sdk_text(self) -> str:
        return "".join(self.text[region.start : region.end] for region in self._sdk_regions)

    @functools.cached_property
    def written(self) -> str:
        """The user's files before preprocessing, without comments."""
        return "\n".join(map(source_files.code_of, self.files))

    @functools.cached_property
    def names_in_conditions(self) -> set[str]:
        """`#if` reads an undefined macro as 0 and leaves no token behind, so the files themselves are searched."""
        bodies: dict[str, list[str]] = {}
        for name, body in _DEFINITION.findall(self.written):
            bodies.setdefault(name, []).extend(re.findall(r"\w+", body))
        names = [word for line in _CONDITION.findall(self.written) for word in re.findall(r"\w+", line)]
        for name in names:
            names += bodies.pop(name, ())
        return set(names)

    def positions(self, *words: str) -> list[int]:
        wanted = set(words)
        return [at for at, word in enumerate(self.words) if word in wanted]

    def edited(self, edits: Mapping[int, str], prelude: str = "") -> str:
        """Replaces the token at each position with new text. `prelude` goes before the user's first code."""
        code = (offset for offset, word in zip(self.offsets, self.words, strict=True) if not is_directive(word))
        changes = [(self.offsets[at], len(self.words[at]), new) for at, new in edits.items()]
        pieces, copied = [], 0
        for offset, length, new in sorted([(next(code, len(self.text)), 0, prelude), *changes]):
            pieces += [self.text[copied:offset], new]
            copied = offset + length
        return "".join([*pieces, self.text[copied:]])

    def rewritten(self, edits: Mapping[int, str], prelude: str = "") -> "Tokens":
        return Tokens(self.edited(edits, prelude)) if edits or prelude else self

    def without(self, spans: Iterable[range]) -> "Tokens":
        """Deletes those tokens. Directives stay, so that every line keeps its number."""
        return self.rewritten({at: " " for span in spans for at in span if not is_directive(self.words[at])})

    def only_headers(self, dropping: re.Pattern[str]) -> str:
        """The text without the user's part, and without each header whose path matches. Line markers stay."""
        headers = (region for region in (*self._system_regions, *self._sdk_regions) if dropping.search(region.file))
        pieces, copied = [], 0
        for region in sorted([*self._regions, *headers]):
            pieces.append(self.text[copied : region.start])
            copied = region.end
        return "".join([*pieces, self.text[copied:]])

    def location(self, index: int) -> str:
        offset = self.offsets[index]
        region = self._regions[bisect.bisect_right(self._regions, offset, key=lambda region: region.start) - 1]
        if region.start not in self._line_starts:
            breaks = re.compile("\n").finditer(self.text, region.start, region.end)
            self._line_starts[region.start] = [match.end() for match in breaks]
        return f"{region.file}:{region.line + bisect.bisect_right(self._line_starts[region.start], offset)}"


def is_directive(word: str) -> bool:
    return word.lstrip().startswith("#")


def find(words: list[str], phrase: list[str]) -> list[int]:
    return [at for at, word in enumerate(words) if word == phrase[0] and words[at : at + len(phrase)] == phrase]


def matching(words: Sequence[str], index: int) -> int | None:
    """Returns the position of the bracket that matches the one at `index`, in either direction."""
    step, pairs = (1, _CLOSERS) if words[index] in _CLOSERS else (-1, _OPENERS)
    expected: list[str] = []
    while 0 <= index < len(words) and len(expected) <= _MAX_DEPTH:
        word = words[index]
        if expected and word == expected[-1]:
            expected.pop()
            if not expected:
                return index
        elif word in pairs and (word not in "<>" or not expected or expected[-1] in "<>"):
            expected.append(pairs[word])  # Inside other brackets, angles may be comparisons.
        elif word == ";" and expected[-1] in "<>":
            break
        index += step
    return None


def split(words: Sequence[str], separator: str) -> list[Sequence[str]]:
    """Splits at each separator that is outside brackets."""
    parts, start, index = [], 0, 0
    while index < len(words):
        if words[index] in _CLOSERS:
            end = matching(words, index) or index
            if words[index] != "<" or "=" not in words[index:end]:  # As in `a = 1 << 3, b = 8 >> 1`.
                index = end
        elif words[index] == separator:
            parts.append(words[start:index])
            start = index + 1
        index += 1
    return [*parts, words[start:]] if words else []


def text(words: Sequence[str]) -> str:
    """Joins tokens into C++ text, putting operators such as `<<` and `==` back together."""
    return _SPLIT_OPERATOR.sub("", " ".join(words))


def _unescape(file: str) -> str:
    if "\\" not in file:
        return file
    raw = _ESCAPE.sub(lambda match: bytes([int(match[1], 8)]) if len(match[1]) == 3 else match[1], os.fsencode(file))
    return os.fsdecode(raw)
