"""Reads the names in a source: its entry points with their parameters, and its structs with their fields.

Only names are read here. Types, sizes and offsets come from the compiler, through `exports`.
"""

import itertools
import re
from collections.abc import Container, Sequence
from typing import NamedTuple, TypedDict

from ascendc.compiler.frontend import declarations
from ascendc.compiler.frontend.declarations import without_attributes
from ascendc.compiler.frontend.dialect import GLOBAL
from ascendc.compiler.frontend.tokens import Tokens, find, is_directive, matching, split

_INSTANTIATE = re.compile(r"\s*#\s*pragma\s+ascendc\s+instantiate\s+(.*)")
_NOT_FIELDS = {"static", "using", "typedef", "friend", "static_assert", "operator"}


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
    _read_scope(words, range(len(words)), "", found)
    return found


def entry_bodies(tokens: Tokens) -> list[EntryBody]:
    words, bodies = tokens.words, []
    for at in find(words, GLOBAL):
        opening = next((index for index in range(at, len(words)) if words[index] in ("{", ";")), at)
        if words[opening] == "{" and (closing := matching(words, opening)):
            entries = _read_entry(without_attributes(words[at:opening]), "")
            bodies += [EntryBody(name, entry, range(opening, closing + 1)) for name, entry in entries.items()]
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


def _read_scope(words: Sequence[str], inside: range, scope: str, found: Outline) -> None:
    for span, head, body in declarations.in_scope(words, inside):
        plain = without_attributes(head)
        if body is None:
            _read_alias(plain, scope, found)
        elif declarations.opens_namespace(head):
            _read_scope(words, body, scope + "".join(f"{name}::" for name in declarations.namespace_names(head)), found)
        elif find(list(head), GLOBAL):
            found["entries"] |= _read_entry(plain, scope)
        elif _names_struct(plain):
            _read_struct(words, plain, body, scope + plain[1], found)
        elif plain[:2] == ["typedef", "struct"]:
            tag = plain[2:3] if _names_struct(plain[1:]) else []
            aliases = [alias[0] for alias in split(words[body.stop + 1 : span.stop - 1], ",") if len(alias) == 1]
            for name in (*tag, *aliases):
                _read_struct(words, plain, body, scope + name, found)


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


def _read_entry(head: list[str], scope: str) -> dict[str, EntryOutline]:
    """Finds none in an explicit specialisation, whose template is listed, or in a mistake that the compiler reports."""
    closings = [index for index, word in enumerate(head) if word == ")"]
    opening = matching(head, closings[-1]) if closings else None
    if not opening or not head[opening - 1].isidentifier():
        return {}
    entry = EntryOutline(parameters=[], parameter_types=[], is_template="template" in head)
    parameters = [words for words in split(head[opening + 1 : closings[-1]], ",") if words != ["void"]]
    for position, words in enumerate(parameters, 1):
        *kind, name = list(itertools.takewhile(lambda word: word not in ("=", "["), words)) or [""]
        is_named = bool(kind) and name.isidentifier()
        entry["parameters"].append(name if is_named else f"#{position}")
        entry["parameter_types"].append(" ".join(kind if is_named else words))
    return {scope + head[opening - 1]: entry}


def _read_struct(words: Sequence[str], head: list[str], inside: range, name: str, found: Outline) -> None:
    inherited = head[head.index(":") + 1 :] if ":" in head else []
    bases = ["".join(word for word in base if word != "public") for base in split(inherited, ",")]
    bases = [resolve(base, name, found["structs"]) or base for base in bases]
    struct = StructOutline(bases=bases, fields=[], unsupported_member=None)
    for span, member, body in declarations.in_scope(words, inside):
        plain = without_attributes(member)
        while plain[1:2] == [":"] and plain[0] in ("public", "protected", "private"):
            plain = plain[2:]
        if plain[:1] == ["template"] or (body is None and _only_declares_type(plain)):
            continue
        if body is not None and _names_struct(plain):
            _read_struct(words, plain, body, f"{name}::{plain[1]}", found)
        remainder = [] if body is None else words[body.stop + 1 : span.stop - 1]
        if plain in (["union"], ["struct"]) and not remainder:
            struct["unsupported_member"] = f"an anonymous {plain[0]}"
        defines_type = body is not None and declarations.TYPE_KEYS.intersection(plain[:1])
        _read_fields(declarations.outermost(remainder if defines_type else [*plain, *remainder]), struct)
    found["structs"][name] = struct


def _read_fields(member: list[str], struct: StructOutline) -> None:
    """`member` is one declaration, as `outermost` reduces it."""
    if "virtual" in member:
        struct["unsupported_member"] = "a virtual function"
    if _NOT_FIELDS.intersection(member):
        return
    # A constructor's initialisers and a trailing return type declare nothing.
    end = next((at for at, word in enumerate(member) if word in (":", "->") and "(" in member[:at]), len(member))
    for _, words in itertools.groupby(member[:end], lambda word: word == ","):
        declarator = list(words)
        pairs = list(itertools.pairwise([*declarator, ","]))
        if ("(", "(") in pairs or ("(", "[") in pairs:
            struct["unsupported_member"] = "a pointer to a function or an array"
        elif "(" not in declarator:
            struct["fields"] += (word for word, after in pairs if word.isidentifier() and after in ("=", "[", "{", ","))
            if ":" in declarator:
                struct["unsupported_member"] = "a bit-field"


def _only_declares_type(member: list[str]) -> bool:
    if member[:1] == ["enum"]:
        return member[1:2] in (["class"], ["struct"]) or member[2:3] == [":"]
    return len(member) == 2 and member[0] in ("struct", "class", "union")
