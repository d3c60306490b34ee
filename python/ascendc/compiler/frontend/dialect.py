"""Rewrites the AscendC keywords that the macros in keywords.h cannot handle."""

from collections.abc import Iterator

from ascendc.compiler.frontend.tokens import Edit, Tokens, find, is_directive

# What `__global__` expands to.
GLOBAL = ["__attribute__", "(", "(", "visibility", "(", '"hidden"', ")", ",", "unused", ")", ")"]
_C_LINKAGE = ["extern", '"C"']
_RAW_AICORE = ["[", "aicore", "]"]


def translate(tokens: Tokens) -> Tokens:
    edits = [edit for at in find(tokens.words, _RAW_AICORE) for edit in _blank(tokens, at, len(_RAW_AICORE))]
    edits += _drop_c_linkage(tokens)
    return tokens.rewritten(edits)


def _drop_c_linkage(tokens: Tokens) -> Iterator[Edit]:
    """An `extern "C"` entry named `memset` is harmless on the chip, but here it would replace the C library's."""
    words = tokens.words
    has_c_block = bool(find(words, [*_C_LINKAGE, "{"]))
    end = 0
    for at in find(words, GLOBAL):
        if at < end:
            continue
        floor, start, end = end, at, at + len(GLOBAL)
        while start > floor and words[start - 1] not in (";", "{", "}") and not is_directive(words[start - 1]):
            start -= 1
        while end < len(words) and words[end] not in ("void", ";"):
            end += 1
        if words[start : start + len(_C_LINKAGE)] == _C_LINKAGE:
            yield from _blank(tokens, start, len(_C_LINKAGE))
            start += len(_C_LINKAGE)
        if has_c_block and not {"static", "extern", "template", "friend"} & set(words[start:end]):
            yield tokens.offsets[start], 0, 'extern "C++" '


def _blank(tokens: Tokens, start: int, count: int) -> Iterator[Edit]:
    for at in range(start, start + count):
        yield tokens.offsets[at], len(tokens.words[at]), " " * len(tokens.words[at])
