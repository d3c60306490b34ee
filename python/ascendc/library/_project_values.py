"""Checks the arguments of an operator project's op, and encodes them as csrc/python/aclnn.h takes them."""

import numbers
import os
from typing import Any

import torch

from ascendc._tensors import describe
from ascendc.compiler.projects.definitions import ARRAY_ELEMENTS, AttributeDefinition, Kind, TensorDefinition
from ascendc.launch.values import DTYPES_BY_CODE

_CODES = {dtype: code for code, dtype in DTYPES_BY_CODE.items()}

# What each kind takes, the types that count as that, and the one that they are converted to.
_INTEGERS, _NUMBERS = (int, numbers.Integral, torch.SymInt), (int, float, numbers.Real, torch.SymInt, torch.SymFloat)
_PLAIN: dict[Kind, tuple[str, Any, Any]] = {
    Kind.INT: ("an integer", _INTEGERS, int),
    Kind.FLOAT: ("a number", _NUMBERS, float),
    Kind.BOOL: ("a bool", _INTEGERS, bool),
    Kind.STRING: ("a string", str, str),
}
_ELEMENTS = {Kind.INT_ARRAY: Kind.INT, Kind.FLOAT_ARRAY: Kind.FLOAT, Kind.BOOL_ARRAY: Kind.BOOL}


def checked(value: Any, parameter: TensorDefinition | AttributeDefinition, op: str) -> Any:
    label = f"'{parameter.name}' of {op}"
    if value is None and isinstance(parameter, TensorDefinition) and parameter.is_optional:
        return None
    if parameter.kind == Kind.TENSOR:
        if not isinstance(value, torch.Tensor):
            raise TypeError(f"{label} takes an npu tensor, but got {describe(value)}.")
        if value.dtype not in _CODES:
            raise RuntimeError(
                f"{label} does not take the dtype {value.dtype}. Convert it to one that the op declares."
            )
        return value
    if parameter.kind in _PLAIN:
        return _checked_plain(value, parameter.kind, label)
    items = value.tolist() if isinstance(value, torch.Tensor) else value
    if not isinstance(items, list | tuple | range):
        raise TypeError(f"{label} takes a list, but got {describe(value)}.")
    return [_checked_plain(item, _ELEMENTS[parameter.kind], f"Each item of {label}") for item in items]


def dense(tensor: torch.Tensor) -> torch.Tensor:
    """A kernel sees only memory, and not the flags with which torch postpones a negation or a conjugation."""
    return tensor.resolve_conj().resolve_neg().contiguous()


def encode(value: Any, kind: Kind, *, has_memory: bool) -> tuple[Any, ...]:
    if value is None:
        return (Kind.ABSENT,)
    if kind == Kind.TENSOR:
        if has_memory:
            return kind, _CODES[value.dtype], value.data_ptr(), value.shape, value.stride()
        return kind, _CODES[value.dtype], 0, [int(size) for size in value.shape], [0] * value.dim()
    if kind == Kind.STRING:
        return kind, os.fsencode(value), 0
    if element := ARRAY_ELEMENTS.get(kind):
        return kind, bytes((element * len(value))(*value)), len(value)
    return kind, value


def _checked_plain(value: Any, kind: Kind, label: str) -> Any:
    wanted, types, convert = _PLAIN[kind]
    if not isinstance(value, types) or (kind == Kind.STRING and "\0" in value):
        raise TypeError(f"{label} takes {wanted}, but got {describe(value)}.")
    if kind == Kind.INT and not -(2**63) <= value < 2**63:
        raise ValueError(f"{label} takes an integer of 64 bits, but got {value}.")
    return convert(value)
