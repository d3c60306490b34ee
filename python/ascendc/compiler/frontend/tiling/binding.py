"""Gives each GET_TILING_DATA its struct, and each operator entry its system workspace."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ascendc._errors import BuildError
from ascendc.compiler.frontend.outline import EntryBody, entry_bodies
from ascendc.compiler.frontend.tiling import markers
from ascendc.compiler.frontend.tokens import Tokens, matching, text

_PER_KEY = re.compile(r"(.+)_(\d+)[uUlL]*")
_WORKSPACE = re.compile(r".*work_?space.*|(?:.*_)?ws(?:_.*)?", re.IGNORECASE)
_NO_STRUCT = (
    "GET_TILING_DATA has no struct to read. Pass the header in op_host/ that defines it, as in "
    "ascendc.load(kernel, tiling=header), or name a plain struct with REGISTER_TILING_DEFAULT."
)

_Choices = list[tuple[str | None, str]]  # A condition on TILING_KEY_VAR, or None for the default, and a struct.


class HostTiling(NamedTuple):
    """The tiling structs of an op's host code, or of the headers given as `tiling=`."""

    code: str
    registrations: tuple[tuple[str, str], ...]  # An op, with `_<key>` if it is for one key, and its struct.
    structs: tuple[str, ...]
    outermost: tuple[str, ...]  # The structs that no other contains.


def bind_structs(tokens: Tokens, host: HostTiling | None) -> Tokens:
    if not (uses := tokens.positions(markers.STRUCT)):
        return tokens
    entries, branches, registered = entry_bodies(tokens), markers.branches(tokens), markers.registrations(tokens)
    edits: dict[int, str] = {}
    for at in uses:
        end = matching(tokens.words, at + 1) or at
        # A branch is compiled for every key, but only ever runs with its own.
        guards = [branch.key for branch in branches if at in branch.body]
        key = text(guards[-1] if guards else tokens.words[at + 2 : end])
        struct = _type_for(_choices_at(at, tokens.location(at), entries, registered, host), key)
        edits |= {**dict.fromkeys(range(at, end + 1), ""), at: struct}
    return tokens.rewritten(edits)


def require_structs(tokens: Tokens) -> None:
    """Raises for a GET_TILING_DATA that has no struct. This is for a source that is not compiled at its load."""
    for at in tokens.positions(f'"{_NO_STRUCT}"'):
        raise BuildError(f"{tokens.location(at)}: {_NO_STRUCT}")


def _type_for(choices: _Choices, key: str) -> str:
    if not choices:
        return f'static_assert(false, "{_NO_STRUCT}"); ::ascendc::lang::NoTiling'
    struct = next((name for condition, name in choices if condition is None), "::ascendc::lang::NoTiling")
    for condition, name in reversed(choices):
        if condition is not None:
            struct = f"::std::conditional_t<({condition.replace('TILING_KEY_VAR', f'({key})')}), {name}, {struct}>"
    return f"typename ::ascendc::lang::Registered<{struct}>::Tiling"


def set_system_workspaces(tokens: Tokens, host: HostTiling | None) -> Tokens:
    """Starts each operator's entry with SetSysWorkspace, as the wrapper that the vendor's build generates does."""
    edits: dict[int, str] = {}
    for entry in entry_bodies(tokens) if "GetSysWorkSpacePtr" in tokens.words else ():
        names, types = entry.outline["parameters"], entry.outline["parameter_types"]
        if types[-2:] != ["uint8_t *"] * 2 or not names[-2].isidentifier():
            continue
        if _WORKSPACE.fullmatch(names[-2]) or (host and _registered_for(entry.name, host)):
            edits[entry.body.start] = f"{{::AscendC::SetSysWorkspace({names[-2]});"
    return tokens.rewritten(edits)


def _choices_at(
    at: int, where: str, entries: Sequence[EntryBody], registered: list[markers.Registration], host: HostTiling | None
) -> _Choices:
    outside = [use for use in registered if not any(use.at in entry.body for entry in entries)]
    callers: Sequence[EntryBody | None] = [entry for entry in entries if at in entry.body] or entries or [None]
    found: list[_Choices] = []
    for entry in callers:
        own = [use for use in registered if entry and use.at in entry.body]
        if in_kernel := own or _nearest(outside, at):
            found.append([(use.condition, use.struct) for use in in_kernel])
        elif host and (from_host := _registered_for(entry.name if entry else "", host) or _only_choice(host)):
            found.append(from_host)
    if not found:
        if host is None:
            return []
        known = [f"{op} ({name})" for op, name in host.registrations] or host.outermost
        raise BuildError(
            f"{where}: GET_TILING_DATA cannot tell which struct is for {', '.join(entry.name for entry in entries)}. "
            f"The tiling headers have: {', '.join(known) or 'none'}. An entry my_op needs "
            "REGISTER_TILING_DATA_CLASS(MyOp, ...), or a plain struct named by REGISTER_TILING_DEFAULT."
        )
    if any(choices != found[0] for choices in found):
        raise BuildError(
            f"{where}: this GET_TILING_DATA is outside the entries, whose structs differ. Move it into an entry, or "
            "name the struct with GET_TILING_DATA_WITH_STRUCT."
        )
    if len(dict(found[0])) < len(set(found[0])):
        structs = ", ".join(dict.fromkeys(name.removeprefix("::") for _, name in found[0]))
        raise BuildError(f"{where}: more than one of {structs} is registered for the same tiling key. Keep one.")
    return found[0]


def _nearest(outside: Sequence[markers.Registration], at: int) -> Sequence[markers.Registration]:
    """Helper functions may each register their own default, so the last one before `at` applies."""
    defaults = [use for use in outside if use.condition is None]
    nearest = [use for use in defaults if use.at < at][-1:] or defaults[:1]
    return [*nearest, *(use for use in outside if use.condition is not None)]


def _by_op(host: HostTiling) -> dict[str, _Choices]:
    ops: dict[str, _Choices] = {}
    for op, struct in host.registrations:
        match = _PER_KEY.fullmatch(op)
        condition = f"TILING_KEY_VAR == {int(match[2])}ULL" if match else None
        ops.setdefault(_normalised(match[1] if match else op), []).append((condition, f"::{struct}"))
    return ops


def _registered_for(entry: str, host: HostTiling) -> _Choices:
    # An op's own name may end in `_<digits>`, which `_by_op` takes for a key.
    whole = [struct for op, struct in host.registrations if _normalised(op) == _normalised(entry)]
    return _by_op(host).get(_normalised(entry)) or [(None, f"::{struct}") for struct in whole]


def _only_choice(host: HostTiling) -> _Choices:
    """An entry's name does not matter when there is nothing to choose between."""
    options = list(_by_op(host).values()) or [[(None, f"::{name}")] for name in host.outermost]
    return options[0] if options and all(option == options[0] for option in options) else []


def _normalised(name: str) -> str:
    """Gives an op such as BEVPoolV2 and its entry bev_pool_v2 the same name, wherever their words break."""
    return name.replace("_", "").lower()
