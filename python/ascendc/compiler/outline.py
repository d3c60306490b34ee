"""The names in a source: its entry points with their parameters, and its structs with their fields.

Only names are read here. Types, sizes and offsets come from the compiler, through `exports`.
"""

import re
from collections.abc import Sequence
from typing import TypedDict

from ascendc.compiler.tokens import Tokens, partner, split

# What `__global__` expands to.
_GLOBAL = ["__attribute__", "(", "(", "visibility", "(", '"hidden"', ")", ",", "unused", ")", ")"]
_INSTANTIATE = re.compile(r"\s*#\s*pragma\s+ascendc\s+instantiate\s+(.*)")
_DTYPE_MACRO = re.compile(r"DTYPE_[A-Z0-9_]+")
_DECORATIONS = ("__attribute__", "alignas")
_NOT_FIELDS = {"static", "using", "typedef", "friend", "template", "static_assert", "operator"}


class EntryOutline(TypedDict):
    parameters: list[str]
    is_template: bool


class StructOutline(TypedDict):
    bases: list[str]
    fields: list[str]


class Outline(TypedDict):
    """Keyed by qualified name. Plain data, since it is stored with each build."""

    entries: dict[str, EntryOutline]
    structs: dict[str, StructOutline]
    instantiations: list[str]
    dtype_macros: list[str]  # The DTYPE_<NAME> that the source uses and leaves to the build to define.


def outline(tokens: Tokens) -> Outline:
    words = [word for word in tokens.words if not word.lstrip().startswith("#")]
    listed = [match[1] for word in tokens.words if (match := _INSTANTIATE.match(word))]
    constants = {word for word, following in zip(words, words[1:], strict=False) if following == "="}
    found = Outline(
        entries={},
        structs={},
        instantiations=["".join(item) for line in listed for item in split(re.findall(r"\w+|\S", line), ",")],
        dtype_macros=sorted(set(filter(_DTYPE_MACRO.fullmatch, words)) - constants),
    )
    _read_scope(words, "", found)
    return found


def _declarations(words: Sequence[str]) -> list[tuple[Sequence[str], Sequence[str] | None, Sequence[str]]]:
    """Each declaration of a scope: what precedes its braces, what is in them, and a struct's or field's remainder."""
    found: list[tuple[Sequence[str], Sequence[str] | None, Sequence[str]]] = []
    start = index = 0
    while index < len(words):
        if words[index] == "(":
            index = partner(words, index) or index
        elif words[index] == ";":
            found.append((words[start:index], None, []))
            start = index + 1
        elif words[index] == "{":
            head, end = words[start:index], partner(words, index) or len(words)
            body, index = words[index + 1 : end], end
            plain = _undecorated(head)
            if "(" not in plain and not {"namespace", "extern"} & set(plain):
                while index < len(words) and words[index] != ";":
                    index += 1
            found.append((head, body, words[end + 1 : index]))
            start = index + 1
        index += 1
    return found


def _read_scope(words: Sequence[str], scope: str, found: Outline) -> None:
    for head, body, remainder in _declarations(words):
        if body is None:
            continue
        plain = _undecorated(head)
        if "namespace" in plain:
            name = "".join(plain[plain.index("namespace") + 1 :])
            _read_scope(body, f"{scope}{name}::" if name else scope, found)
        elif plain == ["extern", '"C"']:
            _read_scope(body, scope, found)
        elif any(head[at : at + len(_GLOBAL)] == _GLOBAL for at in range(len(head))):
            _read_entry(plain, scope, found)
        elif plain[:1] in (["struct"], ["class"]) and len(plain) > 1:
            _read_struct(plain[1:], body, scope + plain[1], found)
        elif plain[:2] == ["typedef", "struct"] and len(remainder) == 1:
            _read_struct(plain[2:], body, scope + remainder[0], found)


def _read_entry(head: list[str], scope: str, found: Outline) -> None:
    opening = partner(head, max(index for index, word in enumerate(head) if word == ")"))
    if not opening or not head[opening - 1].isidentifier():
        return  # An explicit specialisation, which its template stands for.
    parameters = split(head[opening + 1 : partner(head, opening)], ",")
    names = [_declared_name(words) if len(words) > 1 else None for words in parameters]
    found["entries"][scope + head[opening - 1]] = EntryOutline(
        parameters=[name or f"#{position}" for position, name in enumerate(names, 1)], is_template="template" in head
    )


def _read_struct(head: list[str], body: Sequence[str], name: str, found: Outline) -> None:
    inherited = head[head.index(":") + 1 :] if ":" in head else []
    bases = ["".join(word for word in base if word != "public") for base in split(inherited, ",")]
    fields: list[str] = []
    for member, inner, remainder in _declarations(body):
        plain = _undecorated(member)
        while plain[1:2] == [":"] and plain[0] in ("public", "protected", "private"):
            plain = plain[2:]
        defines_type = inner is not None and plain[:1] in (["struct"], ["class"], ["enum"], ["union"])
        if inner is not None and defines_type and plain[0] in ("struct", "class") and len(plain) > 1:
            _read_struct(plain[1:], inner, f"{name}::{plain[1]}", found)
        declarators = split(remainder if defines_type else [*plain, *remainder], ",")
        if declarators and not _NOT_FIELDS & set(plain) and not _declares_function(declarators[0]):
            fields += filter(None, map(_declared_name, declarators))
    found["structs"][name] = StructOutline(bases=bases, fields=fields)


def _declares_function(words: Sequence[str]) -> bool:
    return next((word for word in words if word in ("(", "=", "[")), None) == "("


def _declared_name(words: Sequence[str]) -> str | None:
    end = next((index for index, word in enumerate(words) if word in ("=", "[", "{", ":")), len(words))
    return words[end - 1] if end and words[end - 1].isidentifier() else None


def _undecorated(words: Sequence[str]) -> list[str]:
    plain, index = [], 0
    while index < len(words):
        if words[index] in _DECORATIONS and words[index + 1 : index + 2] == ["("]:
            index = partner(words, index + 1) or index
        elif words[index : index + 2] == ["[", "["]:
            index = partner(words, index) or index
        else:
            plain.append(words[index])
        index += 1
    return plain
