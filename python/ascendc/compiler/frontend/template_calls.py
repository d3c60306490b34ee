"""Lets a call such as `ReduceSum<float>(...)` be found through its operands' namespaces alone.

The vendor's compiler does that in C++17, but g++ first needs to see some function template of that name. So one that
no call can match is declared. Building as C++20 would also do, but that refuses code which is valid C++17.
"""

import re
from collections.abc import Sequence

from ascendc.compiler.frontend.declarations import at_namespace_scope, declared_names, enumerators, outermost
from ascendc.compiler.frontend.dialect import GLOBAL
from ascendc.compiler.frontend.tokens import Tokens, find, is_directive, matching

_NAMESPACE = "ascendc_template_names"
_KEYWORDS = {"static_cast", "reinterpret_cast", "const_cast", "dynamic_cast", "template", "operator"}
_QUALIFIERS = {"::", ".", "->", "template"}


def declare(tokens: Tokens) -> Tokens:
    places = [at for at, word in enumerate(tokens.words) if not is_directive(word)]
    words = [tokens.words[at] for at in places]
    if not (first_calls := _first_calls(words)):
        return tokens
    names, hiding, language_from = set(first_calls), list[tuple[int, str]](), len(words)
    for span, namespace in at_namespace_scope(words, range(len(words)), []):
        head = outermost(own := words[span.start : span.stop])
        if not namespace and head[:2] == ["using", "namespace"] and head[-2] == "AscendC":
            language_from = min(language_from, span.start)
        for name in names & (declared_names(own) | enumerators(own)):
            if "::" in head[: head.index(name) if name in head else 0][-1:]:
                continue  # A member's definition, or a using-declaration.
            if not _is_function(name, head) or (own[0] == "template" and not namespace):
                names.remove(name)
            elif namespace and own[0] != "template" and not find(own, GLOBAL):
                hiding.append((places[span.start], name))  # Lookup stops at this plain function.
    hidden = {name for _, name in hiding}
    names = {name for name in names if name in hidden or not _is_visible(name, first_calls, language_from, tokens)}
    if not (names := {name for name in names if _may_be_a_function(name, tokens.text)}):
        return tokens
    edits: dict[int, str] = {}
    for at, name in hiding:
        if name in names:
            edits[at] = f"using ::{_NAMESPACE}::{name}; {edits.get(at, tokens.words[at])}"
    templates = "".join(f"template <Unmatched> void {name}(); " for name in sorted(names))
    prelude = f"namespace {_NAMESPACE} {{ enum class Unmatched; {templates}}} using namespace {_NAMESPACE}; "
    return tokens.rewritten(edits, prelude)


def _first_calls(words: Sequence[str]) -> dict[str, int]:
    """Maps each name that is called with template arguments and no qualifier to where that first happens."""
    calls: dict[str, int] = {}
    for at, name in enumerate(words[1:-1], 1):
        if words[at + 1] == "<" and name.isidentifier() and name not in _KEYWORDS and words[at - 1] not in _QUALIFIERS:
            end = matching(words, at + 1)
            is_launch = words[at + 2 : at + 3] == ["<"]  # An overload would hide from the cuda engine what it launches.
            if end and not is_launch and end + 1 < len(words) and words[end + 1] == "(":
                calls.setdefault(name, at)
    return calls


def _is_function(name: str, head: Sequence[str]) -> bool:
    return name in head and head[head.index(name) + 1] in ("(", "<") and "(" in head and "{" not in head[:-1]


def _is_visible(name: str, first_calls: dict[str, int], language_from: int, tokens: Tokens) -> bool:
    """Whether `using namespace AscendC` already shows this call of the language. Most kernels then need no edit."""
    return language_from < first_calls[name] and f"void {name}(" in tokens.sdk_text


def _may_be_a_function(name: str, text: str) -> bool:
    """A function would make the name of a class template or an alias template ambiguous."""
    uses = list(re.finditer(rf"{name}(?<!\w{name})\b\s*(\()?", text))
    is_type = re.compile(r">\s*(?:class|struct|union|using)\s+$")
    return any(use[1] for use in uses) and not any(
        is_type.search(text, max(use.start() - 100, 0), use.start()) for use in uses
    )
