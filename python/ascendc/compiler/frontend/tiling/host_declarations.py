"""Collects the constants, aliases and enums of a host header that its tiling fields depend on.

They are copied into a namespace of their own, since kernels declare constants of the same names.
"""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from ascendc._errors import BuildError
from ascendc.compiler.frontend.declarations import TYPE_KEYS, at_namespace_scope, declared_names, enumerators, outermost
from ascendc.compiler.frontend.tokens import Tokens, is_directive, text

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
        self._copied: dict[int, _Declaration] = {}
        self._aliases: list[_Declaration] = []

    def alias_for(self, words: Sequence[str], at: int, *, is_type: bool) -> str | None:
        """Returns a kernel's name for the type or length `words` at token `at`, or None if it needs no host name."""
        pairs = itertools.pairwise(["", *words])
        roots = [word for before, word in pairs if word.isidentifier() and before not in ("::", ".")]
        declared = {name for known in self._declarations for name in (*known.names, *known.scope)}
        unknown = [root for root in roots if root not in declared and not _KNOWN_TO_KERNELS.fullmatch(root)]
        if unknown and not is_type:
            raise BuildError(
                f"{self._tokens.location(at)}: the length of this array depends on {unknown[0]}, which is not a "
                "constant in any header that was found. Add its header's folder to include_dirs, or set it in defines."
            )
        if not self._copy_used_by(words, at):
            return None
        scope = next(declaration.scope for declaration in reversed(self._declarations) if declaration.start <= at)
        name = f"{'type' if is_type else 'length'}_{at}"
        declaration = ["using" if is_type else "constexpr auto", name, "=", *words, ";"]
        self._aliases.append(_Declaration(at, scope, {name}, declaration))
        return "::".join(["", self._namespace, *scope, name])

    def code(self) -> str:
        lines = []
        for _, scope, _, words in sorted([*self._copied.values(), *self._aliases], key=lambda copied: copied.start):
            lines.append(f"namespace {'::'.join([self._namespace, *scope])} {{ {text(words)} }}")
        return "\n".join(lines)

    def _copy_used_by(self, words: Sequence[str], before: int) -> bool:
        """Selects the earlier declarations that `words` need, directly or not. Returns whether there are any."""
        earlier = [declaration for declaration in self._declarations if declaration.start < before]
        needed = [declaration for declaration in earlier if declaration.names.intersection(words)]
        for declaration in needed:
            if declaration.start not in self._copied:
                self._copied[declaration.start] = declaration
                self._copy_used_by(declaration.words, declaration.start)
        opened = {name for declaration in self._copied.values() for name in declaration.scope}
        for declaration in earlier:
            if declaration.words[:2] == ["using", "namespace"] and declaration.words[-2] in opened:
                self._copied[declaration.start] = declaration
        return bool(needed)


def _names_in(words: Sequence[str]) -> set[str]:
    """Returns the names that a declaration declares, if it is of a kind that a constant expression can use."""
    head = outermost(words)
    is_type = "(" not in head and (words[0] in ("using", "typedef") or (words[0] in TYPE_KEYS and "{" in head))
    is_constant = "constexpr" in head or ("const" in head and words[-1] == ";")
    if (is_type or is_constant) and "operator" not in head:
        return declared_names(words) | enumerators(words)
    return set()
