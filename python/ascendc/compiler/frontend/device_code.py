"""Cuts the kernels' code out of a preprocessed source, for NVRTC: no host code, system headers or SDK headers."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ascendc._errors import BuildError
from ascendc.compiler.frontend.declarations import at_namespace_scope, outermost
from ascendc.compiler.frontend.dialect import GLOBAL
from ascendc.compiler.frontend.outline import unqualified
from ascendc.compiler.frontend.tokens import TILING_HEADER, Tokens, find, is_directive

_TYPE_KEYS = {"struct", "class", "union", "enum"}
_AFTER_A_NAME = {"(", "=", "[", "{", ";", ",", ":", "<", "final"}
_AFTER_A_SPECIALISATION = {"(", "=", "{", ";"}
_PACKING = re.compile(r"\s*#\s*pragma\s+pack\b")
_NOT_OF_A_VARIABLE = {"const", "constexpr", "using", "typedef", "namespace", "static_assert", "operator", "friend"}
_SHARES = "// ascendc: shares"  # Starts a line that `extract` writes for `refuse_shared_variables`.
_KNOWN_NAMESPACES = {"AscendC", "std", "ascendc"}
# An enum or an operator is kept if the kernels use any of its words, except for these common ones.
_COMMON = {
    "enum", "class", "struct", "typedef", "operator", "inline", "static", "constexpr", "const", "template",
    "typename", "bool", "void", "int", "char", "unsigned", "signed", "long", "short", "float", "double", "auto",
    "friend", "std", "uint8_t", "uint16_t", "uint32_t", "uint64_t", "int8_t", "int16_t", "int32_t", "int64_t",
    "size_t", "__attribute__", "always_inline", "T",
}  # fmt: skip


class _Declaration(NamedTuple):
    span: range
    names: frozenset[str]  # The names that it may declare. It is kept if the kernels use any of them.


def extract(tokens: Tokens, hidden_folder: Path | None = None) -> str:
    """Keeps the entries and each declaration that they reach by name. `hidden_folder` is cut from file names."""
    tokens = Tokens(tokens.text, also=TILING_HEADER)
    places = [at for at, word in enumerate(tokens.words) if not is_directive(word)]
    words = [tokens.words[at] for at in places]
    namespace_tokens: list[int] = []
    spans = (span for span, _ in at_namespace_scope(words, range(len(words)), namespace_tokens))
    declarations = [_Declaration(span, _names_of(words[span.start : span.stop])) for span in spans]
    entries = find(words, GLOBAL)
    namespaces = {*_KNOWN_NAMESPACES, *(words[at] for at in namespace_tokens)}
    needed = _needed(words, declarations, entries, namespaces)
    kept = {*namespace_tokens, *(at for declaration in needed for at in declaration.span)}
    kept -= {at + step for at in entries for step in range(len(GLOBAL))}
    # `#pragma pack` is kept, so that structs have the layout with which the host packed the arguments.
    packing = (at for at, word in enumerate(tokens.words) if _PACKING.match(word))
    code = _with_line_directives(tokens, sorted([*packing, *(places[at] for at in kept)]))
    for entry, at in _shared_variables(words, declarations, needed, entries):
        code += f"{_SHARES} {entry} {words[at]} {json.dumps(tokens.location(places[at]), ensure_ascii=False)}\n"
    return code if hidden_folder is None else code.replace(f'"{hidden_folder}/', '"')


def refuse_shared_variables(code: str, instance: str) -> None:
    """Each kernel is a CUDA module of its own, so it would not see what other code writes to a variable."""
    entry = unqualified(instance.partition("<")[0])
    if found := re.search(rf"^{_SHARES} {re.escape(entry)} (\S+) (.*)", code, re.MULTILINE):
        raise BuildError(
            f"{json.loads(found[2])}: kernel {instance} shares the variable `{found[1]}` with another kernel or with "
            "host code, which the cuda engine cannot do. Declare it const, pass it as an argument, or set "
            "ASCENDC_ENGINE=host."
        )


def _shared_variables(
    words: Sequence[str], declarations: Sequence[_Declaration], needed: Sequence[_Declaration], entries: Sequence[int]
) -> Iterator[tuple[str, int]]:
    """Yields an entry's name and a variable's position, for each variable it reaches that other code may write."""
    variables = [(declaration, at) for declaration in needed for at in _variables_in(words, declaration)]
    if not variables:
        return
    kernels = {declaration for declaration in needed if any(at in declaration.span for at in entries)}
    reach = {kernel: set(_needed(words, declarations, [kernel.span.start], set())) for kernel in kernels}
    host_words = {words[at] for declaration in set(declarations) - set(needed) for at in declaration.span}
    for declaration, at in variables:
        if declaration in kernels:  # Each instantiation has its own static variables, and the host cannot name them.
            continue
        users = [kernel for kernel in kernels if declaration in reach[kernel]]
        names = sorted({name for kernel in users for name in kernel.names})
        is_of_a_template = any(words[kernel.span.start] == "template" for kernel in users)
        if len(names) > 1 or is_of_a_template or declaration.names & host_words:
            yield from ((name, at) for name in names)


def _variables_in(words: Sequence[str], declaration: _Declaration) -> Iterator[int]:
    """Yields the position of each variable that is declared here, outlives a launch and is not const."""
    span = declaration.span
    for start in (span.start, *(at for at in span[1:] if words[at] == "static")):
        end = next((at for at in range(start, span.stop) if words[at] in ("(", "=", "[", "{", ";")), start)
        head = words[start:end]
        is_a_type = len(head) < 2 or head[-2] in _TYPE_KEYS or (words[end] == "{" and _TYPE_KEYS & set(head))
        is_a_function = words[end] == "(" or words[end : end + 2] == ["[", "["]
        if not (is_a_type or is_a_function or _NOT_OF_A_VARIABLE & set(head) or head[0] == "template"):
            yield end - 1


def _needed(
    words: Sequence[str], declarations: Sequence[_Declaration], entries: Sequence[int], namespaces: set[str]
) -> list[_Declaration]:
    by_name: dict[str, list[_Declaration]] = {}
    for declaration in declarations:
        for name in declaration.names:
            by_name.setdefault(name, []).append(declaration)
    needed = [declaration for declaration in declarations if any(at in declaration.span for at in entries)]
    needed += (directive for name in namespaces for directive in by_name.pop(f"namespace {name}", ()))
    read = set[range]()  # An enum is listed once for each of its names, but is scanned only once.
    for declaration in needed:
        if declaration.span in read:
            continue
        read.add(declaration.span)
        for at in declaration.span:
            needed += by_name.pop(words[at], ())
    return list(dict.fromkeys(needed))


def _names_of(words: Sequence[str]) -> frozenset[str]:
    head = outermost(words)
    if head[:2] == ["using", "namespace"]:
        return frozenset([f"namespace {head[-2]}"])
    if head[:1] == ["static_assert"]:
        return frozenset()
    if "enum" in head or "operator" in head or (head[:1] == ["typedef"] and "(" in head):
        body = words.index("{") if "operator" in head and "{" in words else len(words)
        return frozenset(word for word in words[:body] if word.isidentifier()) - _COMMON
    end = head.index("(") if "(" in head and "=" not in head[: head.index("(")] else len(head) - 1
    names, before, in_initialiser = set(), set[str](), False
    for at in range(end):
        if head[at].isidentifier() and head[at + 1] in _AFTER_A_NAME and not in_initialiser:
            is_specialised = _AFTER_A_SPECIALISATION & set(head[at + 2 : at + 3]) or _TYPE_KEYS & before
            is_type = head[at + 1] == "<" and not is_specialised
            is_base = ":" in before and "{" not in before
            if not is_type and not is_base:
                names.add(head[at])
        before.add(head[at])
        if head[at] in ("=", ","):
            in_initialiser = head[at] == "="
    return frozenset(names)


def _with_line_directives(tokens: Tokens, kept: Sequence[int]) -> str:
    pieces, previous_end = list[str](), -1
    for at in kept:
        offset, word = tokens.offsets[at], tokens.words[at]
        gap = tokens.text[previous_end:offset] if offset - previous_end < 200 else "\n"
        if previous_end < 0 or "\n" in gap:
            file, _, line = tokens.location(at).rpartition(":")
            pieces.append(f"\n#line {max(int(line), 1)} {json.dumps(file, ensure_ascii=False)}\n")
        elif gap:
            pieces.append(" ")
        pieces.append(word)
        previous_end = offset + len(word)
    return "".join(pieces) + "\n"
