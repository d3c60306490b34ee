"""Finds where declarations and function bodies begin and end, by their brackets alone."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ascendc.compiler.frontend.tokens import Tokens, matching

_ATTRIBUTES = ("__attribute__", "alignas")
_MAY_AFFECT_A_TYPE = {"constexpr", "auto", "decltype", "["}


class Declaration(NamedTuple):
    span: range
    namespace: tuple[str, ...]  # The names of the namespaces around it, outermost first.


def at_namespace_scope(
    words: Sequence[str], scope: range, namespace_tokens: list[int], namespace: tuple[str, ...] = ()
) -> Iterator[Declaration]:
    """Enters namespaces and `extern "C"` blocks. Tokens that open or close a namespace go to `namespace_tokens`."""
    start = at = scope.start
    while at < scope.stop:
        word, head = words[at], words[start:at] if words[at] == "{" else []
        closing = (matching(words, at) or scope.stop) if word in ("(", "[", "{") else at
        if "namespace" in head or (len(head) == 2 and head[0] == "extern"):
            if "namespace" in head:
                namespace_tokens += [*range(start, at + 1), *range(closing, min(closing + 1, scope.stop))]
            # The members of an inline namespace are also those of the namespace around it.
            names = [name for name in head[1:] if name != "::"] if head[0] == "namespace" else []
            yield from at_namespace_scope(words, range(at + 1, closing), namespace_tokens, (*namespace, *names))
            start = closing + 1
        elif word == ";" or (word == "{" and _ends_a_function(words, start, at, closing)):
            yield Declaration(range(start, min(closing + 1, scope.stop)), namespace)
            start = closing + 1
        at = closing + 1


def split_at_braces(words: Sequence[str]) -> list[tuple[Sequence[str], Sequence[str] | None, Sequence[str]]]:
    """Returns each declaration of one scope in three parts: before its braces, inside them (or None), and after."""
    found: list[tuple[Sequence[str], Sequence[str] | None, Sequence[str]]] = []
    start = index = 0
    initialising = -1  # Where the constructor starts, while its initialiser list is being read.
    while index < len(words):
        if words[index] == "(":
            index = matching(words, index) or index
        elif words[index] == ";":
            found.append((words[start:index], None, []))
            start = index + 1
        elif (
            words[index] == "{"
            and words[index - 1] not in (")", "}")
            and (initialising == start or _initialises_member(words[start:index]))
        ):
            initialising, index = start, matching(words, index) or index
        elif words[index] == "{":
            head, end = words[start:index], matching(words, index) or len(words)
            body, index = words[index + 1 : end], end
            plain = without_attributes(head)
            if "(" not in plain and not {"namespace", "extern"} & set(plain):
                while index < len(words) and words[index] != ";":
                    index += 1
            found.append((head, body, words[end + 1 : index]))
            start = index + 1
        index += 1
    return found


def _initialises_member(head: Sequence[str]) -> bool:
    """Whether braces after `head` are those in `Tiling() : rows{1}`, rather than the constructor's body."""
    has_list = any(pair in ((")", ":"), ("noexcept", ":")) for pair in itertools.pairwise(without_attributes(head)))
    return has_list and "?" not in head


def function_bodies(tokens: Tokens) -> Iterator[range]:
    """Yields the tokens inside the braces of each function on which no type can depend."""
    words = tokens.words
    start = index = 0
    while index < len(words):
        if words[index] == "(":
            index = matching(words, index) or index
        elif words[index] == "{" and (end := matching(words, index)):
            head = without_attributes(words[start:index])
            if words[index - 1] not in (")", "}") and _initialises_member(head):
                index = end + 1
                continue
            if "(" in head and head[-1] in (")", "}", "const", "noexcept") and not _MAY_AFFECT_A_TYPE & set(head):
                yield range(index + 1, end)
            if "(" in head:
                index = end
        if words[index] in (";", "{", "}"):
            start = index + 1
        index += 1


def _ends_a_function(words: Sequence[str], start: int, opening: int, closing: int) -> bool:
    """If not, the braces belong to a type or an initialiser, and the declaration goes on after them."""
    head = outermost(words[start:opening])
    is_variable = "=" in head and "operator" not in head
    return "(" in head and not is_variable and words[closing + 1 : closing + 2] not in ([","], ["{"])


def outermost(words: Sequence[str]) -> list[str]:
    """Reduces each bracketed group to its opening bracket, and drops attributes and a template's parameters."""
    found, at = list[str](), 0
    while at < len(words):
        word, previous = words[at], words[at - 1] if at else ""
        is_angle = word == "<" and previous.isidentifier() and previous != "operator"
        end = (matching(words, at) or at) if is_angle or word in ("(", "[", "{") else at
        if previous in (*_ATTRIBUTES, "decltype", "template") and end > at:
            found.pop()
        elif list(words[at : at + 2]) != ["[", "["]:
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
