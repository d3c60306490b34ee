"""The constants, aliases and enums of a host header that its tiling fields depend on.

They are copied into a namespace of their own, since kernels declare constants of the same names.
"""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from ascendc._errors import BuildError
from ascendc.compiler.frontend.declarations import at_namespace_scope
from ascendc.compiler.frontend.tokens import Tokens, is_directive, matching, split, text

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
        words = [";" if is_directive(word) else word for word in tokens.words]
        for macro in macros:
            words[macro.start : macro.stop] = [";"] * len(macro)
        self._declarations: list[_Declaration] = []
        for span, scope in at_namespace_scope(words, range(len(words)), []):
            own = words[span.start : span.stop]
            self._declarations.append(_Declaration(span.start, scope, _names_in(own), own))
        self._wanted: dict[int, _Declaration] = {}
        self._aliases: list[_Declaration] = []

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
        scope = next(declaration.scope for declaration in reversed(self._declarations) if declaration.start <= at)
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
