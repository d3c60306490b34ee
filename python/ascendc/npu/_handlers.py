"""Handlers: which ops a capture with `auto_dispatch_capture` makes updatable, and in which arguments."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

import torch

Overload = torch._ops.OpOverload
UpdateSpec = tuple[str, int | str, str]  # "arg" and a position, or "kwarg" and a name; then the key in an update.

_Handler = TypeVar("_Handler", bound="type[NpuGraphOpHandler]")

_OP_NAME = re.compile(r"(\w+::)?\w+(\.\w+)?")

_handlers: dict[str, "type[NpuGraphOpHandler]"] = {}


@dataclasses.dataclass
class Record:
    """One call of a wrapped op. `args` has every positional argument, defaults included."""

    op_cache_entry: Overload
    args: list[Any]
    kwargs: dict[str, Any]
    specs: Sequence[UpdateSpec]


class NpuGraphOpHandler:
    """Subclass it, set `UPDATE_SPECS`, and decorate the subclass with `register_npu_graph_handler`."""

    UPDATE_SPECS: ClassVar[Mapping[str, Sequence[UpdateSpec]]] = {}  # By op name.

    @classmethod
    def should_handle(cls, func: Overload, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
        """A call that this declines is captured as any other op is, and never updated."""
        return True

    @classmethod
    def get_update_specs(cls, op_name: str) -> Sequence[UpdateSpec]:
        """The name is the op's key in `UPDATE_SPECS` or, if it has none, "name.overload"."""
        return cls.UPDATE_SPECS.get(op_name, ())

    @classmethod
    def prepare_capture(
        cls, func: Overload, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> tuple[Overload, Sequence[Any], dict[str, Any]]:
        """Returns the call to capture in place of this one, such as its out= form. It runs once, before the group."""
        return func, args, kwargs

    @classmethod
    def postprocess_result(cls, result: Any, kwargs: dict[str, Any]) -> Any:
        """Returns what the op's caller gets. It runs once, after the group."""
        return result

    @classmethod
    def update_args(cls, record: Record, update_input: Mapping[str, Any]) -> None:
        """Puts the new values into `record.args` and `record.kwargs`. The call's own keywords are updated already."""
        for _, place, key in record.specs:
            if key not in update_input:
                continue
            if isinstance(place, int):
                record.args[place] = update_input[key]
            else:
                record.kwargs[place] = update_input[key]


def register_npu_graph_handler(op_names: str | Iterable[str]) -> Callable[[_Handler], _Handler]:
    """Decorates the handler of these ops, each named as "name", "name.overload", "ns::name" or "ns::name.overload"."""
    names = list(op_names) if isinstance(op_names, Iterable) and not isinstance(op_names, str) else [op_names]
    for name in names:
        _check_name(name)

    def register(handler: _Handler) -> _Handler:
        if not (isinstance(handler, type) and issubclass(handler, NpuGraphOpHandler)):
            raise TypeError(f"A handler must be a subclass of torch.npu.NpuGraphOpHandler, but got {handler!r}.")
        for name, specs in handler.UPDATE_SPECS.items():
            _check_name(name)
            for spec in specs:
                _check_spec(spec, handler)
        _handlers.update(dict.fromkeys(names, handler))
        return handler

    return register


def handler_of(op: Overload) -> type[NpuGraphOpHandler] | None:
    return next((_handlers[name] for name in _names_of(op) if name in _handlers), None)


def update_specs(op: Overload, handler: type[NpuGraphOpHandler]) -> list[UpdateSpec]:
    """Returns the handler's specs for the op.

    However the handler spelt them, keyword-only parameters come as "kwarg" and all others as "arg", which is how the
    dispatcher and FX pass them. A position past the positional parameters is left out, as upstream's handlers expect.
    """
    key = next((name for name in _names_of(op) if name in handler.UPDATE_SPECS), op.__name__)
    specs = handler.get_update_specs(key)
    for spec in specs:
        _check_spec(spec, handler)
    positional = sum(not parameter.kwarg_only for parameter in op._schema.arguments)
    return [_as_dispatched(spec, op) for spec in specs if isinstance(spec[1], str) or spec[1] < positional]


def with_defaults(op: Overload, args: Sequence[Any]) -> list[Any]:
    """The dispatcher leaves out trailing arguments that equal their defaults."""
    missing = op._schema.arguments[len(args) :]
    return [*args, *(each.default_value for each in missing if not each.kwarg_only and each.has_default_value())]


def _names_of(op: Overload) -> list[str]:
    """Returns the names by which a handler may refer to the op, the most specific first."""
    qualified, overload = op._schema.name, op._schema.overload_name or "default"
    short = qualified.partition("::")[2]
    return [f"{qualified}.{overload}", qualified, f"{short}.{overload}", short]


def _check_name(name: object) -> None:
    if not (isinstance(name, str) and _OP_NAME.fullmatch(name)):
        raise TypeError(f"Name an op with a string, as 'name', 'name.overload' or 'ns::name', but got {name!r}.")


def _check_spec(spec: object, handler: type) -> None:
    match spec:
        case ("arg", int(), str()) | ("kwarg", str(), str()):
            return
    raise TypeError(
        f"{handler.__name__}.UPDATE_SPECS must give each op a list of ('arg', position, key) or ('kwarg', name, key), "
        f"but it has {spec!r}."
    )


def _as_dispatched(spec: UpdateSpec, op: Overload) -> UpdateSpec:
    _, place, key = spec
    for position, parameter in enumerate(op._schema.arguments):
        if place in (position, parameter.name):
            return ("kwarg", parameter.name, key) if parameter.kwarg_only else ("arg", position, key)
    raise ValueError(f"UPDATE_SPECS has {spec!r}, but there is no such argument in {op._schema}. Correct the handler.")
