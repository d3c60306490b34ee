"""Runs one built-in op: checks a call against its function's signature, and stores the function's result."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import torch

from ascendc import _runtime
from ascendc._errors import GraphError, KernelError
from ascendc._tensors import Use, spans_overlap, tensors_in
from ascendc.compiler.projects.definitions import Kind
from ascendc.launch.values import DTYPES_BY_CODE
from ascendc.npu._builtin_ops import internals

Scalar = Annotated[float, "an aclScalar"]
Unused = Annotated[torch.Tensor, "neither read nor written"]
Argument = tuple[int, Any]  # A Kind and its contents, as csrc/python/builtin_ops.h gives them.

COMMAND = "OpCommand "  # Starts the name of an op that is called by name, and not through aclnn functions.

# What a caller may pass for each annotation.
_KINDS: dict[Any, tuple[Kind, ...]] = {
    torch.Tensor: (Kind.TENSOR,),
    Unused: (Kind.TENSOR,),
    Scalar: (Kind.SCALAR,),
    int: (Kind.INT, Kind.BOOL),
    bool: (Kind.BOOL, Kind.INT),
    float: (Kind.FLOAT,),
    str: (Kind.STRING,),
    torch.dtype: (Kind.INT,),
    list[int]: (Kind.INT_ARRAY,),
    list[torch.Tensor]: (Kind.LIST,),
}
_KIND_NAMES = {
    Kind.ABSENT: "nothing",
    Kind.TENSOR: "a tensor",
    Kind.INT: "an integer",
    Kind.FLOAT: "a double",
    Kind.BOOL: "a bool",
    Kind.STRING: "a string",
    Kind.INT_ARRAY: "an integer array",
    Kind.FLOAT_ARRAY: "a float array",
    Kind.BOOL_ARRAY: "a bool array",
    Kind.SCALAR: "an at::Scalar or aclScalar",
    Kind.LIST: "a list",
    Kind.INVALID: "a value of another type, or a descriptor that was destroyed",
}


class BuiltinOp:
    """`function` has the op's parameters, with keywords for an OpCommand's attributes. It returns what `out` gets."""

    def __init__(self, name: str, function: Callable[..., torch.Tensor]) -> None:
        self.label = name if name.startswith(COMMAND) else f"aclnn{name}"
        self._function = function
        self._parameters = inspect.signature(function).parameters
        self._attributes = [name for name, known in self._parameters.items() if known.kind == known.KEYWORD_ONLY]
        self._ordered = [name for name in self._parameters if name not in self._attributes]

    def run(self, arguments: list[Argument], device: torch.device, is_captured: bool) -> None:
        try:
            with internals.below_modes():
                named = self._name_command(arguments) if self.label.startswith(COMMAND) else self._name(arguments)
                values = {
                    name: _convert(name, self._parameters[name].annotation, argument, device)
                    for name, argument in named.items()
                }
                if _runtime.is_observed() and not is_captured:
                    self._report(values, device)
                _spares = _copy_numbers(values)
                _store(self._function(**values), values["out"])
        except (KernelError, GraphError, torch.OutOfMemoryError):
            raise
        except (RuntimeError, IndexError, TypeError, ValueError) as error:
            raise RuntimeError(f"{self.label} failed: {error}") from None

    def _name(self, arguments: list[Argument]) -> dict[str, Argument]:
        if len(arguments) != len(self._ordered):
            raise TypeError(
                f"it takes {len(self._ordered)} arguments ({', '.join(self._ordered)}), but got {len(arguments)}."
            )
        return dict(zip(self._ordered, arguments, strict=True))

    def _name_command(self, lists: list[Argument]) -> dict[str, Argument]:
        inputs, names, attributes, outputs = (members for _, members in lists)
        if len(outputs) != 1:
            raise TypeError(f"it has one output, but got {len(outputs)}.")
        named = {name: attribute for (_, name), attribute in zip(names, attributes, strict=True)}
        if unknown := named.keys() - self._attributes:
            raise TypeError(f"it has no attribute '{min(unknown)}'. It has: {', '.join(self._attributes) or 'none'}.")
        return self._name([*inputs, *outputs]) | named

    def _report(self, values: dict[str, Any], device: torch.device) -> None:
        """Outside a capture, the bridge tells the checker only of tensors that own their memory."""
        uses = [
            Use.of(name, tensor, is_read=name != "out", is_written=name == "out")
            for name, value in values.items()
            for tensor in tensors_in(value)
            if tensor.numel() and self._parameters[name].annotation != Unused
        ]
        _runtime.launch_function(device.index, self.label, 0, [], uses, "")


def _convert(name: str, annotation: Any, argument: Argument, device: torch.device) -> Any:
    kind, contents = Kind(argument[0]), argument[1]
    if kind not in (wanted := _KINDS[annotation]):
        raise TypeError(f"'{name}' takes {_KIND_NAMES[wanted[0]]}, but got {_KIND_NAMES[kind]}.")
    if kind == Kind.LIST:
        return [_convert(f"{name}[{at}]", torch.Tensor, member, device) for at, member in enumerate(contents)]
    if kind == Kind.TENSOR:
        code, address, sizes, strides = contents
        return internals.borrow(address, _dtype(name, code), sizes, strides, device)
    if annotation is torch.dtype:
        return _dtype(name, contents)
    return annotation(contents) if annotation in (int, bool) else contents


def _dtype(name: str, code: int) -> torch.dtype:
    if code not in DTYPES_BY_CODE:
        raise TypeError(f"'{name}' has the dtype with code {code}, which torch does not have.")
    return DTYPES_BY_CODE[code]


def _copy_numbers(values: dict[str, Any]) -> list[torch.Tensor]:
    """Bindings free the tensor that they make of a number before the launch, so a temporary could overwrite it.

    Moves each such input to new memory. Keep the result, which holds any block that it has met an input in.
    """
    numbers = {
        name: value
        for name, value in values.items()
        if name != "out" and isinstance(value, torch.Tensor) and value.dim() == 0
    }
    spares = []
    for name, number in numbers.items():
        copy = torch.empty_like(number)
        while any(spans_overlap(copy, other) for other in numbers.values()):
            spares.append(copy)
            copy = torch.empty_like(number)
        values[name] = copy.copy_(number)
    return spares


def _store(result: torch.Tensor, out: torch.Tensor) -> None:
    if result.shape != out.shape:
        raise ValueError(f"its result has the shape {list(result.shape)}, but 'out' has {list(out.shape)}.")
    if not torch.can_cast(result.dtype, out.dtype):
        raise TypeError(f"its result is {result.dtype}, which 'out' cannot hold as {out.dtype}.")
    out.copy_(result)
