"""Reads the names in a source: its entry points with their parameters, and its structs with their fields.

Only names are read here. Types, sizes and offsets come from the compiler, through `exports`.
"""

import re
from collections.abc import Container, Sequence
from typing import NamedTuple, TypedDict

from ascendc.compiler.frontend.declarations import split_at_braces, without_attributes
from ascendc.compiler.frontend.dialect import GLOBAL
from ascendc.compiler.frontend.tokens import Tokens, find, is_directive, matching, split

_INSTANTIATE = re.compile(r"\s*#\s*pragma\s+ascendc\s+instantiate\s+(.*)")
_TYPE_OF = ("decltype", "typeof", "__typeof", "__typeof__")
_NOT_FIELDS = {"static", "using", "typedef", "friend", "template", "static_assert", "operator"}


class EntryOutline(TypedDict):
    parameters: list[str]
    parameter_types: list[str]  # As written.
    is_template: bool


class StructOutline(TypedDict):
    bases: list[str]
    fields: list[str]
    unsupported_member: str | None  # A kind of member that cannot be set by name, such as "a bit-field".


class Outline(TypedDict):
    """Entries and structs are keyed by qualified name. This is plain data, since it is stored with each build."""

    entries: dict[str, EntryOutline]
    structs: dict[str, StructOutline]
    instantiations: list[str]


class EntryBody(NamedTuple):
    name: str  # Unqualified.
    outline: EntryOutline
    body: range  # Its tokens, braces included.


def outline(tokens: Tokens) -> Outline:
    words = [word for word in tokens.words if not is_directive(word)]
    listed = [match[1] for word in tokens.words if (match := _INSTANTIATE.match(word))]
    names = [spelling(" ".join(item)) for line in listed for item in split(re.findall(r"\w+|\S", line), ",")]
    found = Outline(entries={}, structs={}, instantiations=names)
    _read_scope(words, "", found)
    return found


def entry_bodies(tokens: Tokens) -> list[EntryBody]:
    words, bodies = tokens.words, []
    for at in find(words, GLOBAL):
        opening = at
        while opening < len(words) and words[opening] not in ("{", ";"):
            opening += 1
        if words[opening : opening + 1] == ["{"] and (closing := matching(words, opening)):
            found = Outline(entries={}, structs={}, instantiations=[])
            _read_entry(without_attributes(words[at:opening]), "", found)
            bodies += [EntryBody(name, entry, range(opening, closing + 1)) for name, entry in found["entries"].items()]
    return bodies


def plain_entries(names: Outline) -> dict[str, EntryOutline]:
    return {name: entry for name, entry in names["entries"].items() if not entry["is_template"]}


def unqualified(name: str) -> str:
    return name.rpartition("::")[2]


def spelling(name: str) -> str:
    """Normalises the spaces in a C++ name."""
    return re.sub(r" ?([^\w ]) ?", r"\1", " ".join(name.split()))


def resolve(name: str, scope: str, known: Container[str]) -> str | None:
    """Looks `name` up from inside `scope`, and returns the innermost match, qualified."""
    outer = [] if name.startswith("::") else scope.split("::")[:-1]
    candidates = ("::".join([*outer[:depth], name.removeprefix("::")]) for depth in range(len(outer), -1, -1))
    return next((candidate for candidate in candidates if candidate in known), None)


def _read_scope(words: Sequence[str], scope: str, found: Outline) -> None:
    for head, body, remainder in split_at_braces(words):
        plain = without_attributes(head)
        if body is None:
            _read_alias(plain, scope, found)
        elif "namespace" in plain:
            name = "".join(plain[plain.index("namespace") + 1 :])
            _read_scope(body, f"{scope}{name}::" if name else scope, found)
        elif plain == ["extern", '"C"']:
            _read_scope(body, scope, found)
        elif find(list(head), GLOBAL):
            _read_entry(plain, scope, found)
        elif _names_struct(plain):
            _read_struct(plain[1:], body, scope + plain[1], found)
        elif plain[:2] == ["typedef", "struct"]:
            tag = plain[2:3] if _names_struct(plain[1:]) else []
            for name in (*tag, *(words[0] for words in split(remainder, ",") if len(words) == 1)):
                _read_struct(plain[2:], body, scope + name, found)


def _names_struct(head: list[str]) -> bool:
    """Whether the braces after `head` define a struct. Those of `struct Tiling made() {}` do not."""
    return len(head) > 1 and head[0] in ("struct", "class") and head[1] != ":" and head[2:3] in ([], [":"], ["final"])


def _read_alias(words: list[str], scope: str, found: Outline) -> None:
    if words[:1] == ["using"] and words[2:3] == ["="]:
        name, target = words[1], words[3:]
    elif words[:1] == ["typedef"]:
        name, target = words[-1], words[1:-1]
    else:
        return
    if original := resolve("".join(word for word in target if word != "struct"), scope, found["structs"]):
        found["structs"][scope + name] = found["structs"][original]


def _read_entry(head: list[str], scope: str, found: Outline) -> None:
    closings = [index for index, word in enumerate(head) if word == ")"]
    opening = matching(head, closings[-1]) if closings else None
    if not opening or not head[opening - 1].isidentifier():
        return  # Either an explicit specialisation, whose template is listed, or a mistake for the compiler to report.
    parameters = [words for words in split(head[opening + 1 : matching(head, opening)], ",") if words != ["void"]]
    names = [_declared_name(words) if len(words) > 1 else None for words in parameters]
    found["entries"][scope + head[opening - 1]] = EntryOutline(
        parameters=[name or f"#{position}" for position, name in enumerate(names, 1)],
        parameter_types=[
            " ".join(words[: words.index(name) if name else None])
            for words, name in zip(parameters, names, strict=True)
        ],
        is_template="template" in head,
    )


def _read_struct(head: list[str], body: Sequence[str], name: str, found: Outline) -> None:
    inherited = head[head.index(":") + 1 :] if ":" in head else []
    bases = ["".join(word for word in base if word != "public") for base in split(inherited, ",")]
    bases = [resolve(base, name, found["structs"]) or base for base in bases]
    fields: list[str] = []
    unsupported = None
    for member, inner, remainder in split_at_braces(body):
        plain = without_attributes(member)
        while plain[1:2] == [":"] and plain[0] in ("public", "protected", "private"):
            plain = plain[2:]
        plain = _with_plain_type(plain)
        defines_type = inner is not None and plain[:1] in (["struct"], ["class"], ["enum"], ["union"])
        if inner is None and _only_declares_type(plain):
            continue
        if inner is not None and _names_struct(plain):
            _read_struct(plain[1:], inner, f"{name}::{plain[1]}", found)
        declarators = split(remainder if defines_type else [*plain, *remainder], ",")
        if inner is not None and plain in (["union"], ["struct"]) and not remainder:
            unsupported = f"an anonymous {plain[0]}"
        if "virtual" in plain:
            unsupported = "a virtual function"
        if "(" in plain and plain[plain.index("(") + 1 :][:1] == ["*"] and not {"=", *_NOT_FIELDS} & set(plain):
            unsupported = "a pointer to a function or an array"
        if declarators and not _NOT_FIELDS & set(plain) and _first_of(declarators[0], "(", "=", "[") != "(":
            fields += filter(None, map(_declared_name, declarators))
            if any(_first_of(declarator, ":", "=", "[") == ":" for declarator in declarators):
                unsupported = "a bit-field"
    found["structs"][name] = StructOutline(bases=bases, fields=fields, unsupported_member=unsupported)


def _with_plain_type(member: Sequence[str]) -> list[str]:
    """Drops the arguments of `decltype` and of templates, whose brackets and commas would look like declarators."""
    plain, index = list[str](), 0
    while index < len(member) and member[index] not in ("=", "[", "(", "operator"):
        word, following = member[index], member[index + 1 : index + 2]
        if word != "template" or plain[-1:] != ["::"]:
            plain.append(word)
        if following == ["<"] or (following == ["("] and word in _TYPE_OF):
            index = matching(member, index + 1) or index
        index += 1
    return [*plain, *member[index:]]


def _only_declares_type(member: list[str]) -> bool:
    if member[:1] == ["enum"]:
        return member[1:2] in (["class"], ["struct"]) or member[2:3] == [":"]
    return len(member) == 2 and member[0] in ("struct", "class", "union")


def _first_of(words: Sequence[str], *wanted: str) -> str | None:
    return next((word for word in words if word in wanted), None)


def _declared_name(words: Sequence[str]) -> str | None:
    end = next((index for index, word in enumerate(words) if word in ("=", "[", "{", ":")), len(words))
    return words[end - 1] if end and words[end - 1].isidentifier() else None
