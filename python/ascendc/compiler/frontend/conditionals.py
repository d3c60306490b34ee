"""Lets `?:` choose between a `half` and another number.

Our `half` is a class that converts both from and to numbers, so C++ finds the choice ambiguous. Types are not known
here, so each arm that could be a `half` is put behind a comma. That comma, in numbers.h, turns a `half` into a `float`
if the other arm is a plain number. For all other types it is the built-in comma, which changes nothing.
"""

import re
from collections.abc import Sequence

from ascendc.compiler.frontend.tokens import Tokens, is_directive, matching

_PROBE = "OtherArm"
_HALF = re.compile(r"\b(?:half|float16_t)\b")
_ENDS = {",", ";", ")", "]", "}"}
_IN_AN_OPERAND = {"::", ".", "->", "(", "[", "{", "<"}
_STARTS_THE_RIGHT_SIDE = re.compile(r"[\w='-]")
_NEVER_HALF = {"__null", "nullptr", "true", "false", "throw"}
_MAX_COPY = 4000  # Characters. Each level of nesting doubles the text.


def allow_half(tokens: Tokens, template_arguments: Sequence[str]) -> Tokens:
    words, declared_at = tokens.words, tokens.text.find(f"struct {_PROBE} ")
    if declared_at < 0 or not _HALF.search(" ".join([*words, *template_arguments])):
        return tokens
    edits: dict[int, str] = {}
    for at in reversed(tokens.positions("?")):  # Inner ones come first, since the outer ones copy their text.
        if tokens.offsets[at] < declared_at or not (first := _arm(words, at + 1)) or words[first.stop] != ":":
            continue
        if not (second := _arm(words, first.stop + 1)):
            continue
        for arm, other in [(first, _copy(tokens, second, edits)), (second, _copy(tokens, first, edits))]:
            if other and _could_be_half(words[arm.start : arm.stop]):
                probe = f"decltype(({other}), ::ascendc::lang::{_PROBE}())::tag()"
                edits[arm.start] = f"({probe}, {edits.get(arm.start, words[arm.start])}"
                edits[arm[-1]] = f"{edits.get(arm[-1], words[arm[-1]])})"
    return tokens.rewritten(edits)


def _arm(words: Sequence[str], start: int) -> range | None:
    """Returns None where the end is in doubt, as it is when an angle bracket may enclose the whole expression."""
    at, open_conditions = start, 0
    while at < len(words):
        if words[at] in _ENDS or (words[at] == ":" and not open_conditions):
            return range(start, at) if words[at - 1] != "." else None  # Dots expand a pack.
        open_conditions += (words[at] == "?") - (words[at] == ":")
        if words[at] in ("(", "[", "{", "<", ">"):
            end = None if words[at] == ">" else matching(words, at)
            if end is None or (words[at] == "<" and not _are_template_arguments(words, at, end)):
                if not _is_before_a_condition(words, at):
                    return None
            else:
                at = end
        at += 1
    return None


def _are_template_arguments(words: Sequence[str], start: int, end: int) -> bool:
    is_called = end + 1 < len(words) and words[end + 1] in ("(", "::")
    return is_called and words[start - 1].isidentifier() and "?" not in words[start:end]


def _is_before_a_condition(words: Sequence[str], at: int) -> bool:
    """Whether this angle bracket is a plain comparison, as the second one in `a < 0 ? x : a > 9 ? y : z` is."""
    if words[at] not in "<>" or "?" not in words[at + 2 : at + 4] or not _ENDS.isdisjoint(words[at : at + 3]):
        return False
    return _STARTS_THE_RIGHT_SIDE.match(words[at + 1]) is not None  # Not so in `Number<c ? a : b>::value ? x : y`.


def _copy(tokens: Tokens, arm: range, edits: dict[int, str]) -> str | None:
    """Returns the arm's text on one line, or None if `decltype` could not hold it, as with a lambda."""
    words, offsets = tokens.words, tokens.offsets
    own = words[arm.start : arm.stop]
    if "{" in own or any(is_directive(word) or "\n" in word for word in own):
        return None
    text = "".join(edits.get(at, words[at]) + " " * (offsets[at] + len(words[at]) < offsets[at + 1]) for at in arm)
    return text if len(text) <= _MAX_COPY else None


def _could_be_half(arm: Sequence[str]) -> bool:
    """An operator's result never is. A null pointer constant and a `throw` must stay as they are."""
    if {word for word in arm if word.isidentifier()} <= _NEVER_HALF or "throw" in arm:
        return False
    at = int(arm[0] == "*")
    while at < len(arm):
        if not (arm[at][-1].isalnum() or arm[at].isidentifier() or arm[at] in _IN_AN_OPERAND):
            return False
        end = matching(arm, at) if arm[at] in ("(", "[", "{", "<") else at
        if end is None:
            return False
        at = end + 1
    return True
