"""Supplies constants that some kernels take from the vendor's headers, while others declare their own.

A declaration in our headers would clash with the source's, so a constant is inserted only if the source does not
declare that name at namespace scope. A parameter, a local or a member of that name hides it by the usual rules.
"""

import re
from collections.abc import Iterator, Sequence

from ascendc.compiler.frontend.tokens import Edit, Tokens, matching

_VALUES = {
    "PI": "3.14159265f",
    "TWO": "2",
    "INFINITY": "__builtin_inff()",
    "FLT_MAX": "3.40282347e38f",
    "FLT_MIN": "1.17549435e-38f",
    "INT_MAX": "2147483647",
    "INT_MIN": "-2147483647 - 1",
    "BLOCK_CUBE": "16",
    "DEFAULT_BLK_NUM": "8",
    "ONE_BLK_FLOAT_NUM": "8",
    "ONE_BLK_HALF_NUM": "16",
    "ONE_BYTE_BIT_SIZE": "8",
    "HALF_DEFAULT_REPEAT_STRIDE": "4",
    "MASK_PLACEHOLDER_LIST": "0",
}


def supply(tokens: Tokens) -> Tokens:
    words = tokens.words
    if not (places := tokens.positions(*_VALUES)):
        return tokens
    declared = set(_declared_in_namespaces(words, range(len(words)), ""))
    edits: list[Edit] = []
    unqualified = set()
    for at in places:
        if words[at - 2 : at] != ["AscendC", "::"]:
            unqualified.add(words[at])
        elif ("AscendC", words[at]) not in declared:
            start = at - 3 if words[at - 3] == "::" else at - 2
            edits += ((tokens.offsets[before], len(words[before]), "") for before in range(start, at))
            edits.append((tokens.offsets[at], len(words[at]), f"({_VALUES[words[at]]})"))
    missing = sorted(unqualified - {name for _, name in declared})
    missing = [name for name in missing if not re.search(rf"{name}(?<!\w{name})\s*[={{]", tokens.system_text)]
    if missing:
        edits.append((tokens.start, 0, "".join(f"constexpr auto {name} = {_VALUES[name]}; " for name in missing)))
    return tokens.rewritten(edits)


def _declared_in_namespaces(words: Sequence[str], scope: range, namespace: str) -> Iterator[tuple[str, str]]:
    """Yields the namespace and the name of each of the constants that is declared outside all functions and classes."""
    head: set[str] = set()  # The words of this declaration so far, outside brackets.
    at, in_initialiser = scope.start, False
    while at < scope.stop:
        word = words[at]
        is_angle = word == "<" and not in_initialiser and words[at - 1] != "operator"
        end = (matching(words, at) or at) if is_angle or word in ("(", "[", "{") else at
        if word == "{" and "namespace" in head:
            yield from _declared_in_namespaces(words, range(at + 1, end), words[at - 1])
        elif word == "{" and (words[at - 1] == '"C"' or ("enum" in head and not head & {"class", "struct"})):
            yield from _declared_in_namespaces(words, range(at + 1, end), namespace)
        elif word in _VALUES and not in_initialiser and (words[at - 1] != "::" or "using" in head):
            yield namespace, word
        head.add(word)
        if word in ("=", ",", ";", "{"):
            in_initialiser = word == "="
        if word in (";", "{"):
            head = set()
        at = end + 1
