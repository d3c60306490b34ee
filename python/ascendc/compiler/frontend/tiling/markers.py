"""Reads a kernel's tiling structs and keys from the markers that the macros in the language's tiling.h expand to."""

import re
from collections.abc import Sequence
from typing import NamedTuple, TypedDict

from ascendc.compiler.frontend.outline import EntryBody
from ascendc.compiler.frontend.tokens import Tokens, matching

STRUCT = "ascendc_tiling_struct"  # Followed by the key of this build, in parentheses.
_KEY_TEST, _KEY_VALUE = "ascendc_key_test", "ascendc_key_value"
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]+|0[bB][01]+|0[0-7]*|[1-9]\d*)[uUlL]*")


class Registration(NamedTuple):
    at: int
    struct: str
    condition: str | None  # C++ in terms of TILING_KEY_VAR. The default has none.


class Branch(NamedTuple):
    """`if (TILING_KEY_IS(key)) { body }`."""

    key: Sequence[str]
    start: int
    body: range


class Keys(TypedDict):
    tested: list[int | str]  # C++ text, where a key is not a literal.
    is_exhaustive: bool  # Whether the entry has no code for any other key.


def registrations(tokens: Tokens) -> list[Registration]:
    found, words = [], tokens.words
    for at in tokens.positions("ascendc_registers_default", "ascendc_registers_for_keys"):
        if end := matching(words, at + 1):
            condition = None
            if words[end + 1] == "(":
                condition = "".join(word.strip('"') for word in words[end + 2 : matching(words, end + 1)])
            found.append(Registration(at, " ".join(words[at + 2 : end]), condition))
    return found


def branches(tokens: Tokens) -> list[Branch]:
    found, words = [], tokens.words
    for at in tokens.positions(_KEY_TEST):
        # The macro brings its own parentheses, so kernels may leave out those of the `if`.
        opening = at - 1
        while words[opening - 1] == "(":
            opening -= 1
        start = opening - (2 if words[opening - 1] == "constexpr" else 1)
        test_end, end = matching(words, at - 1), matching(words, opening)
        if not test_end or not end or words[start] != "if" or end - test_end != at - 1 - opening:
            continue
        if words[end + 1 : end + 2] == ["{"] and (body_end := matching(words, end + 1)):
            found.append(Branch(_key_at(words, at), start, range(end + 1, body_end + 1)))
    return found


def keys(tokens: Tokens, entries: Sequence[EntryBody]) -> dict[str, Keys]:
    """Leaves out the entries whose code does not depend on the tiling key."""
    found, words = {}, tokens.words
    every_use, every_branch = tokens.positions(_KEY_TEST, _KEY_VALUE), branches(tokens)
    in_preprocessor = not tokens.names_in_conditions.isdisjoint(("TILING_KEY_VAR", "TILING_KEY_IS"))
    for entry in entries:
        # Any entry may call code that is outside them all.
        uses = [at for at in every_use if at in entry.body or not any(at in other.body for other in entries)]
        tested = list(dict.fromkeys(key_value(_key_at(words, at)) for at in uses if words[at] == _KEY_TEST))
        own = [branch for branch in every_branch if branch.start in entry.body]
        ends_entry = all(
            branch.body.stop == entry.body.stop - 1
            or any(words[branch.body.stop : other.start] in ([], ["else"]) for other in own[index + 1 : index + 2])
            for index, branch in enumerate(own)
        )
        is_plain = not in_preprocessor and len(own) == len(uses) and all(isinstance(key, int) for key in tested)
        if uses or in_preprocessor:
            found[entry.name] = Keys(tested=tested, is_exhaustive=is_plain and ends_entry)
    return found


def without_other_keys(tokens: Tokens, key: int | None) -> Tokens:
    """Empties the other keys' branches. As with the vendor's build they need not compile."""
    if key is None:
        return tokens
    tested = ((key_value(branch.key), branch.body) for branch in branches(tokens))
    return tokens.without(body[1:-1] for value, body in tested if isinstance(value, int) and value != key)


def _key_at(words: Sequence[str], marker: int) -> Sequence[str]:
    return words[marker + 3 : matching(words, marker + 2)]


def key_value(key: Sequence[str]) -> int | str:
    text = "".join(key)
    if match := _INTEGER.fullmatch(text.replace("'", "").strip("()")):
        return int(match[1], 8 if re.fullmatch(r"0\d+", match[1]) else 0)
    return text
