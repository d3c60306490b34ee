"""Writes `*&config` where a call passes a config by reference as a template argument, as in `CumSum<T, config>(...)`.

If the config is a static variable of a template, g++ 12 fails to see that the call depends on that template, and
crashes when the callee reads the config. It does see that the config's address depends on it.
"""

import re
from collections.abc import Sequence

from ascendc.compiler.frontend.tokens import Tokens, matching, split

# The head of one of the SDK's function templates that has a reference among its parameters.
_IN_THE_SDK = re.compile(r"template <([^<>&]*&[^<>]*)>[^;{}<]*?\bvoid (\w+)\(")
_REFERENCE = re.compile(r"const [\w: ]+& ?\w")


def pass_by_address(tokens: Tokens) -> Tokens:
    words = tokens.words
    if "static" not in words or "template" not in words:
        return tokens
    library = {
        name: _references([part.split() for part in head.split(",")])
        for head, name in _IN_THE_SDK.findall(tokens.sdk_text)
    }
    known = dict(library)
    for at in tokens.positions("template"):
        if words[at + 1 : at + 2] == ["<"] and (end := matching(words, at + 1)) and (name := _name_after(words, end)):
            own = _references(split(words[at + 2 : end], ","))
            known[words[name]] = own & known.get(words[name], own)  # Overloads must agree, since we cannot pick one.
    edits = {}
    for at in tokens.positions(*library, *(name for name in known if known[name])):
        end = matching(words, at + 1) if words[at + 1 : at + 2] == ["<"] else None
        if end is None or words[end + 1 : end + 2] != ["("]:
            continue
        references = (library if words[at - 2 : at] == ["AscendC", "::"] else known).get(words[at], set())
        start = at + 2
        for position, argument in enumerate(split(words[start:end], ",")):
            if position in references and argument and argument[-1].isidentifier() and "?" not in argument:
                edits[start] = f"*&{words[start]}"
            start += len(argument) + 1
    return tokens.rewritten(edits)


def _references(parameters: Sequence[Sequence[str]]) -> set[int]:
    """Returns the positions of the template parameters that are declared as `const Type& name`."""
    return {at for at, parameter in enumerate(parameters) if _REFERENCE.match(" ".join(parameter))}


def _name_after(words: Sequence[str], head_end: int) -> int | None:
    """Returns the position of the name that a template declares."""
    at = head_end + 1
    while at < len(words) and words[at] not in (";", "{", "=", ":"):
        if words[at] == "(" and words[at - 1] not in ("__attribute__", "decltype"):
            break
        at = (matching(words, at) or at) + 1 if words[at] in ("(", "<") else at + 1
    return at - 1 if words[at - 1].isidentifier() else None
