"""Constants that some kernels take from the vendor's headers, and others declare for themselves.

Declaring one in a header would make the second kind ambiguous, so each is put in only where a source lacks it.
"""

from collections.abc import Iterator

from ascendc.compiler.tokens import Edit, Tokens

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


def supply(tokens: Tokens) -> Iterator[Edit]:
    words = tokens.words
    places = [at for at, word in enumerate(words) if word in _VALUES]
    declared = {words[at] for at in places if _may_declare(words, at)}
    for at in places:
        is_qualified = words[at - 2 : at] == ["AscendC", "::"]
        if words[at] in declared or (words[at - 1] in ("::", ".", "->") and not is_qualified):
            continue
        for before in (at - 2, at - 1) if is_qualified else ():
            yield tokens.offsets[before], len(words[before]), ""
        yield tokens.offsets[at], len(words[at]), f"({_VALUES[words[at]]})"


def _may_declare(words: list[str], at: int) -> bool:
    if words[at - 1].isidentifier():
        return words[at - 1] not in ("return", "case")
    if words[at + 1 : at + 2] == ["="]:
        return words[at + 2 : at + 3] != ["="]
    statement_start = next((index for index in range(at, 0, -1) if words[index] == ";"), 0)
    return "enum" in words[statement_start:at]
