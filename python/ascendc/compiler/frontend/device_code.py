"""Cuts the kernels' code out of a preprocessed source, for NVRTC: no host code, system headers or SDK headers."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from ascendc._errors import BuildError
from ascendc.compiler.frontend.declarations import TYPE_KEYS, at_namespace_scope, declared_names, outermost
from ascendc.compiler.frontend.dialect import GLOBAL
from ascendc.compiler.frontend.outline import unqualified
from ascendc.compiler.frontend.tokens import TILING_HEADER, Tokens, find, is_directive

_PACKING = re.compile(r"\s*#\s*pragma\s+pack\b")
_NOT_OF_A_VARIABLE = {"const", "constexpr", "using", "typedef", "namespace", "static_assert", "operator", "friend"}
_SHARES = "// ascendc: shares"  # Starts a line that `extract` writes for `refuse_shared_variables`.
_USES_MATMUL = "// ascendc: uses lib/matmul_intf.h\n"  # A line that `extract` writes for `includes`.
_KNOWN_NAMESPACES = {"AscendC", "std", "ascendc"}
_HOST_NAMESPACES = {"at", "at_npu", "c10", "c10_npu", "pybind11", "torch"}
# An enum, an operator or a typedef of a function is kept if the kernels use any of its words, except for these.
_COMMON = {
    "enum", "class", "struct", "typedef", "operator", "inline", "static", "constexpr", "const", "template",
    "typename", "bool", "void", "int", "char", "unsigned", "signed", "long", "short", "float", "double", "auto",
    "friend", "std", "uint8_t", "uint16_t", "uint32_t", "uint64_t", "int8_t", "int16_t", "int32_t", "int64_t",
    "size_t", "__attribute__", "always_inline", "T",
}  # fmt: skip


def extract(tokens: Tokens, hidden_folder: Path | None = None) -> str:
    """Keeps the entries and each declaration that they reach by name. `hidden_folder` is cut from file names."""
    tokens = Tokens(tokens.text, also=TILING_HEADER)
    places = [at for at, word in enumerate(tokens.words) if not is_directive(word)]
    words = [tokens.words[at] for at in places]
    namespace_tokens: list[int] = []
    names = _declarations(words, namespace_tokens)
    entries = find(words, GLOBAL)
    kernels = [span for span in names if any(at in span for at in entries)]
    uses_matmul = "namespace matmul {" in tokens.sdk_text
    namespaces = {*_KNOWN_NAMESPACES, *(["matmul"] if uses_matmul else []), *(words[at] for at in namespace_tokens)}
    needed = _needed(words, names, kernels, namespaces)
    kept = {*namespace_tokens, *(at for span in needed for at in span)}
    kept -= {at + step for at in entries for step in range(len(GLOBAL))}
    # `#pragma pack` is kept, so that structs have the layout with which the host packed the arguments.
    packing = (at for at, word in enumerate(tokens.words) if _PACKING.match(word))
    code = _with_line_directives(tokens, sorted([*packing, *(places[at] for at in kept)]))
    for entry, at in _shared_variables(words, names, needed, kernels):
        code += f"{_SHARES} {entry} {words[at]} {json.dumps(tokens.location(places[at]), ensure_ascii=False)}\n"
    if uses_matmul:
        code += _USES_MATMUL
    return code if hidden_folder is None else code.replace(f'"{hidden_folder}/', '"')


def includes(code: str) -> list[str]:
    """Returns the `#include` lines that extracted code needs, besides that of kernel_operator.h."""
    return ["#include <lib/matmul_intf.h>"] if _USES_MATMUL in code else []


def reached_by_kernels(words: Sequence[str]) -> list[range]:
    """Returns the entries, and each declaration that they reach by name. `words` must hold no directives."""
    if not (entries := find(list(words), GLOBAL)):
        return []
    names = _declarations(words, [])
    return _needed(words, names, [span for span in names if any(at in span for at in entries)])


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
    words: Sequence[str], names: Mapping[range, set[str]], needed: Sequence[range], kernels: Sequence[range]
) -> Iterator[tuple[str, int]]:
    """Yields an entry's name and a variable's position, for each variable it reaches that other code may write."""
    # A kernel's own static variables do not count. Each instantiation has its own, and the host cannot name them.
    variables = [(span, at) for span in needed if span not in kernels for at in _variables_in(words, span)]
    if not variables:
        return
    reach = {kernel: set(_needed(words, names, [kernel])) for kernel in kernels}
    host_words = {words[at] for span in names.keys() - needed for at in span}
    for span, at in variables:
        users = [kernel for kernel in kernels if span in reach[kernel]]
        entries = sorted({name for kernel in users for name in names[kernel]})
        is_of_a_template = any(words[kernel.start] == "template" for kernel in users)
        if len(entries) > 1 or is_of_a_template or names[span] & host_words:
            yield from ((entry, at) for entry in entries)


def _variables_in(words: Sequence[str], span: range) -> Iterator[int]:
    """Yields the position of each variable that is declared here, outlives a launch and is not const."""
    for start in (span.start, *(at for at in span[1:] if words[at] == "static")):
        while start > span.start and words[start - 1] in ("const", "constexpr", "inline"):
            start -= 1
        end = next((at for at in range(start, span.stop) if words[at] in ("(", "=", "[", "{", ";")), start)
        head = words[start:end]
        is_a_type = len(head) < 2 or head[-2] in TYPE_KEYS or (words[end] == "{" and TYPE_KEYS & set(head))
        is_a_function = words[end] == "(" or words[end : end + 2] == ["[", "["]
        if not (is_a_type or is_a_function or _NOT_OF_A_VARIABLE & set(head) or head[0] == "template"):
            yield end - 1


def _needed(
    words: Sequence[str], names: Mapping[range, set[str]], kernels: Sequence[range], namespaces: Iterable[str] = ()
) -> list[range]:
    """Returns the kernels, the using-directives for `namespaces`, and each declaration that these reach by name."""
    by_name: dict[str, list[range]] = {}
    for span, declared in names.items():
        for name in declared:
            by_name.setdefault(name, []).append(span)
    pending = [*kernels, *(directive for name in namespaces for directive in by_name.pop(f"namespace {name}", ()))]
    needed = set[range]()  # An enum is listed once for each of its names, but is scanned only once.
    for span in pending:
        if span not in needed:
            needed.add(span)
            pending += (other for at in span for other in by_name.pop(words[at], ()))
    return list(dict.fromkeys(pending))


def _declarations(words: Sequence[str], namespace_tokens: list[int]) -> dict[range, set[str]]:
    """Maps each declaration to the names that keep it. A host function has none, as a kernel may use its name too."""
    spans = [span for span, _ in at_namespace_scope(words, range(len(words)), namespace_tokens)]
    of_host = _HOST_NAMESPACES - {words[at] for at in namespace_tokens}
    parts = {span: list(words[span.start : span.stop]) for span in spans}
    return {span: set() if _is_host_function(part, of_host) else _names_of(part) for span, part in parts.items()}


def _is_host_function(words: list[str], host_namespaces: set[str]) -> bool:
    """Whether it launches a kernel or names something of torch's."""
    launches = any(words[at - 1] != "operator" for at in find(words, ["<"] * 3))
    if not (launches or any(words[at - 1] in host_namespaces for at in find(words, ["::"]))):
        return False
    head = outermost(words)
    return "(" in head and TYPE_KEYS.isdisjoint(head) and not find(words, GLOBAL)


def _names_of(words: Sequence[str]) -> set[str]:
    """Returns the names that keep a declaration if the kernels use any of them."""
    head = outermost(words)
    if "enum" in head or "operator" in head or (head[:1] == ["typedef"] and "(" in head):
        body = words.index("{") if "operator" in head and "{" in words else len(words)
        return set(filter(str.isidentifier, words[:body])) - _COMMON
    return declared_names(words)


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
