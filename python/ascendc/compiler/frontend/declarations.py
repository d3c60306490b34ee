"""Finds where declarations begin and end, and which names they declare, by their brackets and punctuation alone."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ascendc.compiler.frontend.tokens import matching

TYPE_KEYS = {"struct", "class", "union", "enum"}
_ATTRIBUTES = ("__attribute__", "alignas")
_DROPPED_WITH_ARGUMENTS = {*_ATTRIBUTES, "template", "decltype", "typeof", "__typeof", "__typeof__"}
_MAY_AFFECT_A_TYPE = {"constexpr", "auto", "decltype", "["}
_AFTER_A_NAME = {"(", "=", "[", "{", ";", ",", ":", "<", "final"}
_AFTER_A_SPECIALISATION = {"(", "=", "{", ";"}
_NEXT_DECLARATOR = re.compile(r", \w+ =(?! =)")  # Angles around this are operators, as in `a = n << 3, b = n >> 1`.


class Declaration(NamedTuple):
    span: range
    head: Sequence[str]  # The words before its body. Without a body, those before its semicolon.
    body: range | None  # What is inside a function's braces, or inside the first braces of anything else.


def in_scope(words: Sequence[str], scope: range) -> Iterator[Declaration]:
    """Yields the declarations that are directly inside a file, a namespace or a class."""
    start = at = scope.start
    body = None
    while at < scope.stop:
        end = (matching(words, at) or scope.stop) if words[at] in ("(", "[", "{") else at
        # Braces that are followed by a comma or by more braces initialise something, as in `Tiling() : rows{1} {}`.
        is_last_body = words[at] == "{" and words[end + 1 : end + 2] not in ([","], ["{"])
        is_last_body = is_last_body and _needs_no_semicolon(words[start:at])
        if is_last_body or (words[at] == "{" and body is None):
            body = range(at + 1, end)
        if is_last_body or words[at] == ";":
            head = words[start : at if body is None else body.start - 1]
            yield Declaration(range(start, min(end + 1, scope.stop)), head, body)
            start, body = end + 1, None
        at = end + 1


def at_namespace_scope(
    words: Sequence[str], scope: range, namespace_tokens: list[int], namespace: tuple[str, ...] = ()
) -> Iterator[tuple[range, tuple[str, ...]]]:
    """Yields each declaration's span, with the names of the namespaces around it.

    It enters namespaces and `extern "C"` blocks. Tokens that open or close a namespace go to `namespace_tokens`.
    """
    for span, head, body in in_scope(words, scope):
        if body is None or not opens_namespace(head):
            yield span, namespace
            continue
        if "namespace" in head:
            namespace_tokens += [*range(span.start, body.start), *range(body.stop, span.stop)]
        # The members of an inline namespace are also those of the namespace around it.
        names = [] if "inline" in head else namespace_names(head)
        yield from at_namespace_scope(words, body, namespace_tokens, (*namespace, *names))


def opens_namespace(head: Sequence[str]) -> bool:
    """An `extern "C"` block counts as a namespace with no name."""
    return "namespace" in head or head[-2:-1] == ["extern"]


def namespace_names(head: Sequence[str]) -> list[str]:
    names = without_attributes(head[head.index("namespace") + 1 :]) if "namespace" in head else []
    return [name for name in names if name != "::"]


def function_bodies(words: Sequence[str], scope: range) -> Iterator[range]:
    """Yields the body of each function on which no type can depend."""
    for _, head, body in in_scope(words, scope):
        plain = without_attributes(head)
        if body and "(" not in outermost(head):
            yield from function_bodies(words, body)
        elif body and plain[-1] in (")", "}", "const", "noexcept") and _MAY_AFFECT_A_TYPE.isdisjoint(plain):
            yield body


def declared_names(words: Sequence[str]) -> set[str]:
    """Leaves out enumerators. A using-directive counts as declaring the name `namespace <its name>`."""
    head = outermost(words)
    if head[:2] == ["using", "namespace"]:
        return {f"namespace {head[-2]}"}
    end = head.index("(") if "(" in head and "=" not in head[: head.index("(")] else len(head) - 1
    names, before = set[str](), set[str]()
    for at in range(end):
        if head[at].isidentifier() and head[at + 1] in _AFTER_A_NAME:
            is_specialised = _AFTER_A_SPECIALISATION & set(head[at + 2 : at + 3]) or TYPE_KEYS & before
            is_type = head[at + 1] == "<" and not is_specialised
            is_base = ":" in before and "{" not in before
            if not is_type and not is_base:
                names.add(head[at])
        before.add(head[at])
    return names - {*TYPE_KEYS, "final", "static_assert"}


def enumerators(words: Sequence[str]) -> set[str]:
    """If the declaration defines an unscoped enum, returns the names that this adds to the scope around it."""
    if {*TYPE_KEYS, "{", "("}.intersection(outermost(words)) != {"enum", "{"}:
        return set()
    opening = words.index("{")
    return set(filter(str.isidentifier, outermost(words[opening + 1 : matching(words, opening)])))


def outermost(words: Sequence[str]) -> list[str]:
    """Reduces each bracketed group to its opening bracket, and each initialiser to its `=`.

    Attributes, `decltype(...)` and a template's parameters are dropped.
    """
    found, at = list[str](), 0
    while at < len(words):
        word, previous = words[at], words[at - 1] if at else ""
        is_angle = word == "<" and previous.isidentifier() and previous != "operator"
        end = (matching(words, at) or at) if is_angle or word in ("(", "[", "{") else at
        if found[-1:] == ["="] and "operator" not in found[-4:] and word not in (",", ";"):
            if is_angle and _NEXT_DECLARATOR.search(" ".join(words[at:end])):
                end = at
        elif previous in _DROPPED_WITH_ARGUMENTS and end > at:
            found.pop()
        elif words[at : at + 2] != ["[", "["]:
            found.append(word)
        at = end + 1
    return found


def without_attributes(words: Sequence[str]) -> list[str]:
    plain, index = [], 0
    while index < len(words):
        if words[index] in _ATTRIBUTES and words[index + 1 : index + 2] == ["("]:
            index = matching(words, index + 1) or index
        elif words[index : index + 2] == ["[", "["]:
            index = matching(words, index) or index
        else:
            plain.append(words[index])
        index += 1
    return plain


def _needs_no_semicolon(head: Sequence[str]) -> bool:
    """Whether braces after `head` are those of a function or a namespace, and not of a type or an initialiser."""
    shape = outermost(head)
    return opens_namespace(head) or ("(" in shape and shape[-1] != "=")
