"""Finds a write that a kernel leaves to a cube core. Without a cube instruction, no such core would be launched."""

import re
from collections.abc import Iterator, Sequence

from ascendc.compiler.frontend.outline import entry_bodies
from ascendc.compiler.frontend.tokens import Tokens, matching

_VALUE_ON_CUBE = {
    "ascendc_on_cube": True,
    "!ascendc_on_cube": False,
    **dict.fromkeys(("g_coreType==AIC", "AIC==g_coreType", "g_coreType!=AIV", "AIV!=g_coreType"), True),
    **dict.fromkeys(("g_coreType==AIV", "AIV==g_coreType", "g_coreType!=AIC", "AIC!=g_coreType"), False),
}
_WRITES = {"SetValue", "DataCopy", "DataCopyPad", "CrossCoreSetFlag", "ffts_cross_core_sync"}
_STORE_THROUGH_A_POINTER = re.compile(r"(?:(?:^|[;{}] )\* [^;=]*|\] (?:[-+*|&] )?)=(?! [={])")


def first_write(cube: Tokens, vector: Tokens) -> str | None:
    """Returns its file and line. The arguments are the source as each kind of core sees it."""
    for span in _only_on_cube(cube, vector):
        words = cube.words[span.start : span.stop]
        if _WRITES.intersection(words) or _STORE_THROUGH_A_POINTER.search(" ".join(words)):
            return cube.location(span.start)
    return None


def _only_on_cube(cube: Tokens, vector: Tokens) -> Iterator[range]:
    """Yields the statements in entries that a test of the core's kind, in `if` or `#if`, gives only to a cube core."""
    words = cube.words
    shared_lines = None
    if "__DAV_C220_CUBE__" in cube.written:
        shared_lines = {vector.location(at) for entry in entry_bodies(vector) for at in entry.body}
    for entry in entry_bodies(cube):
        for at in entry.body:
            if words[at] == "if" and (branch := _cube_branch(words, at, entry.body)):
                yield branch
            if shared_lines is not None and words[at - 1][-1] in ";{}" and cube.location(at) not in shared_lines:
                yield _statement(words, at)


def _cube_branch(words: Sequence[str], at: int, body: range) -> range | None:
    opening = at + 2 if words[at + 1] == "constexpr" else at + 1
    if words[opening] != "(" or not (closing := matching(words, opening)):
        return None
    first_condition, *others = "".join(words[opening:closing]).replace("AscendC::", "").split("&&")
    if (holds := _VALUE_ON_CUBE.get(re.sub(r"[()]", "", first_condition))) is None:
        return None
    branch = _statement(words, closing + 1)
    if holds:
        return branch
    if others:
        return None
    is_outermost = words[body.start : at].count("{") - words[body.start : at].count("}") == 1 and words[at - 1] in ";{}"
    if is_outermost and "".join(words[branch.start : branch.stop]) in ("return;", "{return;}"):
        return range(branch.stop, body.stop)
    return _statement(words, branch.stop + 1) if words[branch.stop : branch.stop + 1] == ["else"] else None


def _statement(words: Sequence[str], start: int) -> range:
    at = start
    while at < len(words) and words[at] not in (";", "{", "}"):
        at = (matching(words, at) or at) + 1 if words[at] == "(" else at + 1
    return range(start, (matching(words, at) or at) + 1 if words[at : at + 1] == ["{"] else at + 1)
