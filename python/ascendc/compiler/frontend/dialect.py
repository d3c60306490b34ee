"""Rewrites the AscendC keywords that the macros in keywords.h cannot handle."""

from ascendc.compiler.frontend.tokens import Tokens, find, is_directive

# What `__global__` expands to.
GLOBAL = ["__attribute__", "(", "(", "visibility", "(", '"hidden"', ")", ",", "unused", ")", ")"]
_C_LINKAGE = ["extern", '"C"']
_RAW_AICORE = ["[", "aicore", "]"]
# No macro can define these, because some compilers have types of the same names, which system headers use.
_RAW_TYPES = {"__fp16": "half", "__bf16": "bfloat16_t"}


def translate(tokens: Tokens) -> Tokens:
    tokens = tokens.without(range(at, at + len(_RAW_AICORE)) for at in find(tokens.words, _RAW_AICORE))
    if find(tokens.words, GLOBAL):
        tokens = tokens.rewritten({at: _RAW_TYPES[tokens.words[at]] for at in tokens.positions(*_RAW_TYPES)})
    return _drop_c_linkage(tokens)


def _drop_c_linkage(tokens: Tokens) -> Tokens:
    """An `extern "C"` entry named `memset` is harmless on the chip, but here it would replace the C library's."""
    words, edits = tokens.words, dict[int, str]()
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
            edits |= dict.fromkeys(range(start, start + len(_C_LINKAGE)), " ")
            start += len(_C_LINKAGE)
        if has_c_block and not {"static", "extern", "template", "friend"} & set(words[start:end]):
            edits[start] = f'extern "C++" {words[start]}'
    return tokens.rewritten(edits)
