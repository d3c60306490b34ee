"""Supplies constants that some kernels take from the vendor's headers, while others declare their own.

A declaration in our headers would clash with the source's, so a constant is inserted only if the source does not
declare that name at namespace scope. A parameter, a local or a member of that name hides it by the usual rules.
"""

import itertools
import re
from collections.abc import Iterator, Sequence

from ascendc.compiler.frontend.declarations import at_namespace_scope, enumerators, outermost
from ascendc.compiler.frontend.tokens import Tokens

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
    "inc": "0",  # The address mode of the cube unit's raw loads.
}


def supply(tokens: Tokens) -> Tokens:
    words = tokens.words
    if not (places := tokens.positions(*_VALUES)):
        return tokens
    declared = set(_declared_in_namespaces(words))
    edits: dict[int, str] = {}
    unqualified = set()
    for at in places:
        if words[at - 2 : at] != ["AscendC", "::"]:
            unqualified.add(words[at])
        elif ("AscendC", words[at]) not in declared:
            start = at - 3 if words[at - 3] == "::" else at - 2
            edits |= {**dict.fromkeys(range(start, at), ""), at: f"({_VALUES[words[at]]})"}
    missing = sorted(unqualified - {name for _, name in declared})
    missing = [name for name in missing if not re.search(rf"{name}(?<!\w{name})\s*[={{]", tokens.system_text)]
    return tokens.rewritten(edits, "".join(f"constexpr auto {name} = {_VALUES[name]}; " for name in missing))


def _declared_in_namespaces(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yields the innermost namespace and the name of each constant that is declared outside functions and classes."""
    for span, namespace in at_namespace_scope(words, range(len(words)), []):
        head = outermost(own := words[span.start : span.stop])
        names = {word for before, word in itertools.pairwise(["", *head]) if before != "::" or "using" in head}
        for name in _VALUES.keys() & (names | enumerators(own)):
            yield "".join(namespace[-1:]), name
