"""Routes the scalar arithmetic that differs on the chip through the language.

`/` and `%` go through division.h, so that a division by zero need not be an error. On the host engine, traps.h catches
one that this leaves alone, whether or not its result is used. `+ 0.0f` goes through unsigned_to_float.h.
"""

import re
from collections.abc import Callable, Iterator, Sequence

from ascendc.compiler.frontend import device_code
from ascendc.compiler.frontend.declarations import in_scope, outermost
from ascendc.compiler.frontend.tokens import Tokens, find, is_directive

_DIVISION = "::ascendc::division::Division()"
_FLOAT_ZEROS = {"0.0f", "0.f", "0.0F", "0.F"}
_IS_NEVER_ZERO = re.compile(r"sizeof|(?:0[xX])?0*[1-9].*")


def rewrite_source(text: str) -> str:
    """`text` is a preprocessed source, whose host code is left alone."""
    return _rewrite(
        Tokens(text), device_code.reached_by_kernels, has_c_printf="namespace ascendc::builtins" not in text
    )


def rewrite_device_code(code: str) -> str:
    marker = '# 1 "device code"\n'
    return _rewrite(Tokens(marker + code), lambda words: [range(len(words))]).removeprefix(marker)


def _rewrite(tokens: Tokens, find_scopes: Callable[[list[str]], list[range]], *, has_c_printf: bool = False) -> str:
    places = [at for at, word in enumerate(tokens.words) if not is_directive(word)]
    words = [tokens.words[at] for at in places]
    if {"/", "%", *_FLOAT_ZEROS}.isdisjoint(words):
        return tokens.text
    bit_fields, has_packed_fields = _bit_fields(words), not {"packed", "__packed__"}.isdisjoint(words)
    # The source's own operator might accept our divisor, which would make a call ambiguous.
    signs = {sign for sign in "/%" if not find(words, ["operator", sign])}
    edits: dict[int, str] = {}
    code = [at for scope in find_scopes(words) for span in _code_in(words, scope) for at in span]
    for at in (at for at in code if words[at] in signs):
        before, after = words[at - 1], words[at + 1 : at + 8]
        # A bit-field would lose its promotion to int, and dots belong to a fold expression.
        if not after or "." in (before, after[0]) or not bit_fields.isdisjoint([before, *after]):
            continue
        if after[0] == "=":
            if not has_packed_fields:  # No reference can bind to one.
                edits[places[at + 1]] = f"= {_DIVISION} = "
        elif not _IS_NEVER_ZERO.fullmatch(after[0]):
            edits[places[at]] = f"{words[at]} {_DIVISION}->* "
    if edits and has_c_printf:  # The engine must see what is printed, to tell whether it depends on a division.
        calls = (at for at in code if words[at : at + 2] == ["printf", "("] and words[at - 1] not in ("::", ".", "->"))
        edits |= {places[at]: "::ascendc::engine::print" for at in calls}
    if not find(words, ["operator", "+"]):
        sums = (at for at in code if words[at] in _FLOAT_ZEROS and words[at - 1] == "+")
        edits |= {places[at]: f"::ascendc::conversion::AsSigned() + {words[at]}" for at in sums}
    return tokens.edited(edits)


def _code_in(words: Sequence[str], scope: range) -> Iterator[range]:
    """Yields functions' bodies, with a constructor's initialisers. Signatures must stay as they were declared."""
    for span, head, body in in_scope(words, scope):
        if "(" in outermost(head) and body is not None:
            initialisers = find(list(head), [")", ":"])
            yield range(span.start + initialisers[0] if initialisers else body.start, body.stop)
        elif body is not None:
            yield from _code_in(words, body)
        elif "=" in outermost(head) and {"static", "constexpr", "using", "template", "("}.isdisjoint(outermost(head)):
            yield range(span.start + head.index("="), span.stop)  # A member's default value.


def _bit_fields(words: Sequence[str]) -> set[str]:
    """Finds declarations such as `uint32_t flags : 4`."""
    return {
        words[at - 1]
        for at in range(2, len(words) - 1)
        if words[at] == ":"
        and words[at - 1].isidentifier()
        and words[at + 1][0].isdigit()
        and (words[at - 2] == "," or words[at - 2].isidentifier())
    }
