"""The constants, aliases and enums of a host header that its tiling fields depend on.

They are copied into a namespace of their own, since kernels declare constants of the same names.
"""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from ascendc._errors import BuildError
from ascendc.compiler.frontend.tokens import Tokens, matching, split, text

_KNOWN_TO_KERNELS = re.compile(
    r"sizeof|alignof|static_cast|std|true|false|(?:un)?signed|bool|char|short|int|long|float|double|half|\w+_t"
)


class _Declaration(NamedTuple):
    start: int
    scope: tuple[str, ...]
    names: set[str]
    words: Sequence[str]


class HostDeclarations:
    def __init__(self, tokens: Tokens, macros: Sequence[range], namespace: str) -> None:
        self._tokens, self._namespace = tokens, namespace
        self._words = [";" if word.lstrip().startswith("#") else word for word in tokens.words]
        for macro in macros:
            self._words[macro.start : macro.stop] = [";"] * len(macro)
        self._declarations: list[_Declaration] = []
        self._scopes: list[tuple[range, tuple[str, ...]]] = []  # The outer before the inner.
        self._wanted: dict[int, _Declaration] = {}
        self._aliases: list[_Declaration] = []
        self._read_scope(0, len(self._words), ())

    def portable(self, words: Sequence[str], at: int, *, is_type: bool) -> str | None:
        """A name that means in a kernel what `words` mean at token `at`, or None if they need nothing of the host's."""
        roots = [
            it for before, it in itertools.pairwise(["", *words]) if it.isidentifier() and before not in ("::", ".")
        ]
        declared = {name for it in self._declarations for name in (*it.names, *it.scope)}
        unknown = [it for it in roots if it not in declared and not _KNOWN_TO_KERNELS.fullmatch(it)]
        if unknown and not is_type:
            raise BuildError(
                f"{self._tokens.location(at)}: the length of this array depends on {unknown[0]}, which is not a "
                "constant in any header that was found. Add its header's folder to include_dirs, or set it in defines."
            )
        if not self._want(words, at):
            return None
        scope = next(scope for extent, scope in reversed(self._scopes) if at in extent)
        name = f"{'type' if is_type else 'length'}_{at}"
        declaration = ["using" if is_type else "constexpr auto", name, "=", *words, ";"]
        self._aliases.append(_Declaration(at, scope, {name}, declaration))
        return "::".join(["", self._namespace, *scope, name])

    def code(self) -> str:
        lines = []
        for it in sorted([*self._wanted.values(), *self._aliases], key=lambda it: it.start):
            lines.append(f"namespace {'::'.join([self._namespace, *it.scope])} {{ {text(it.words)} }}")
        return "\n".join(lines)

    def _want(self, words: Sequence[str], before: int) -> bool:
        needed = [it for it in self._declarations if it.start < before and it.names.intersection(words)]
        for declaration in needed:
            if declaration.start not in self._wanted:
                self._wanted[declaration.start] = declaration
                self._want(declaration.words, declaration.start)
        opened = {name for it in self._wanted.values() for name in it.scope}
        for it in self._declarations:
            if it.words[:2] == ["using", "namespace"] and it.start < before and it.words[-2] in opened:
                self._wanted[it.start] = it
        return bool(needed)

    def _read_scope(self, start: int, end: int, scope: tuple[str, ...]) -> None:
        self._scopes.append((range(start, end), scope))
        words, index = self._words, start
        while index < end:
            head = words[start:index] if words[index] in ("{", ";") else []
            closing = (matching(words, index) or end) if words[index] in ("(", "{") else index
            if words[index] == "{" and ("namespace" in head or head == ["extern", '"C"']):
                inner = head[head.index("namespace") + 1 :] if head[0] == "namespace" else []
                self._read_scope(index + 1, closing, (*scope, *(word for word in inner if word != "::")))
                start = closing + 1
            elif words[index] == ";" or (words[index] == "{" and _is_function(head)):
                declaration = words[start : closing + 1]
                self._declarations.append(_Declaration(start, scope, _names_in(declaration), declaration))
                start = closing + 1
            index = closing + 1


def _is_function(head: Sequence[str]) -> bool:
    return "(" in head and "=" not in head[: head.index("(")]


def _names_in(words: Sequence[str]) -> set[str]:
    """What a declaration declares, if it is of a kind that a constant expression can use."""
    if words[0] == "using":
        return set() if words[1] == "namespace" else {words[1] if "=" in words else words[-2]}
    head = words[: next((at for at, word in enumerate(words) if word in ("=", "{", "(", "[")), -1)]
    if "enum" in head and "{" in words:
        enumerators = split(words[words.index("{") + 1 : matching(words, words.index("{"))], ",")
        tag = [word for word in head[head.index("enum") + 1 :] if word not in ("class", "struct")][:1]
        return {*tag, words[-2], *(it[0] for it in enumerators if it)} - {":", "}"}
    if words[0] == "typedef":
        return {words[-2]}
    if words[0] in ("struct", "class") and "{" in words:
        return {words[1]}
    if "constexpr" in head or ("const" in head and words[-1] == ";"):
        return {head[-1], *(it[0] for it in split(words, ",")[1:] if it[1:2] == ["="])}
    return set()
