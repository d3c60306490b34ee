"""Rewrites `kernel<<<blocks, l2, stream>>>(arguments)` as standard C++."""

import os
from collections.abc import Iterator, Sequence

from ascendc._errors import BuildError
from ascendc.compiler.frontend import device_code
from ascendc.compiler.frontend.tokens import Tokens, matching, text

_BEFORE_AN_EXPRESSION = {"else", "do", "return"}
_CODE = "ascendc_device_code"


def rewrite_launches(tokens: Tokens, *, has_stubs: bool = False, code: str = "", cube_half: str = "") -> str:
    """`code` is the device code, if that has been extracted already. `cube_half` is the symbol of the source's."""
    words, edits = tokens.words, dict[int, str]()
    for start, index, end in _launches(tokens):
        name = "".join(word for word in words[start:index] if "\\" not in word and '"' not in word)
        edits |= dict.fromkeys([*range(index, index + 3), *range(end, end + 3)], "")
        edits[start] = f' ::ascendc::Launch("{name}", [=](auto... ascendc_values) {{ {words[start]}'
        edits[index] = f"(ascendc_values...); }}, {kernel_identifier(words[start:index], cube_half)},"
        edits[end] = ")"
    if not edits and not has_stubs:
        return tokens.text
    literal = string_literal(code or device_code.extract(tokens))
    return tokens.edited(edits, f"static const char {_CODE}[] = {literal}; ")


def kernel_identifier(callee: Sequence[str], cube_half: str = "") -> str:
    """Returns a C++ expression whose type tells which function a launch calls. See launch.h."""
    if callee[0] == "(":
        return "0"
    halves = f"{_CODE}, &{cube_half}" if cube_half else _CODE
    named = f"::ascendc::Named<decltype(ascendc_dependent)::same({text(callee)}), {halves}>"
    return f"[](auto ascendc_dependent) -> {named} {{ return {{}}; }}"


def string_literal(code: str) -> str:
    plain = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}" for byte in os.fsencode(code))
    return f'"{"".join(plain)}"'


def drop_launches(tokens: Tokens) -> Tokens:
    """An operator project is built for the device alone, so launches left in its kernels need not even compile."""
    edits: dict[int, str] = {}
    for start, _, end in _launches(tokens):
        edits |= {**dict.fromkeys(range(start, (matching(tokens.words, end + 3) or end) + 1), ""), start: "void()"}
    return tokens.rewritten(edits)


def _launches(tokens: Tokens) -> Iterator[tuple[int, int, int]]:
    """Yields, for each launch, the positions of its kernel's name, its `<<<` and its `>>>`."""
    words = tokens.words
    for index, word in enumerate(words):
        if word != "<" or words[index : index + 3] != ["<"] * 3 or words[index - 1] in ("operator", "<"):
            continue
        start, end = _callee_start(words, index), _configuration_end(words, index + 3)
        if start is None or end is None:
            raise BuildError(
                f"{tokens.location(index)}: this launch is malformed. Write kernel<<<blocks, nullptr, stream>>>(...)."
            )
        yield start, index, end


def _callee_start(words: list[str], end: int) -> int | None:
    """Walks back over a qualified name with template arguments, or an expression in parentheses."""
    if words[end - 1] == ")":
        return matching(words, end - 1)
    start = end
    while True:
        if words[start - 1] == ">":
            start = matching(words, start - 1) or 0
        if start == 0 or not words[start - 1].isidentifier() or words[start - 1] in _BEFORE_AN_EXPRESSION:
            return start if words[start] == "::" else None
        start -= 1
        if start == 0 or words[start - 1] != "::":
            return start
        start -= 1


def _configuration_end(words: list[str], index: int) -> int | None:
    while index < len(words) and words[index] != ";" and words[index : index + 3] != ["<"] * 3:
        if words[index : index + 4] == [">", ">", ">", "("]:
            return index
        if words[index] in ("(", "[", "{"):
            index = matching(words, index) or len(words)
        index += 1
    return None
