"""Converts Python values to the bytes of C++ values. Nothing is truncated or wrapped silently."""

import math
import numbers
import operator
import struct
from collections.abc import Mapping
from typing import Any

import torch

from ascendc._tensors import describe
from ascendc.compiler.frontend.exports import CType

CXX_TYPES = {
    torch.float64: "double",
    torch.float32: "float",
    torch.float16: "half",
    torch.bfloat16: "bfloat16_t",
    torch.bool: "bool",
    torch.int8: "int8_t",
    torch.int16: "int16_t",
    torch.int32: "int32_t",
    torch.int64: "int64_t",
    torch.uint8: "uint8_t",
    torch.uint16: "uint16_t",
    torch.uint32: "uint32_t",
    torch.uint64: "uint64_t",
}
TORCH_DTYPES = {cxx_type: dtype for dtype, cxx_type in CXX_TYPES.items()}
_FLOAT_FORMATS = {2: "e", 4: "f", 8: "d"}


class Struct:
    """The value of a C++ struct. `bytes(value)` is its memory, and its fields read as attributes."""

    def __init__(self, type_name: str, data: bytes, fields: Mapping[str, Any]) -> None:
        self.__dict__.update(fields, _type_name=type_name, _data=data)

    _type_name: str
    _data: bytes

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A {self._type_name} cannot be changed. Build a new one with another {name}.")

    def __bytes__(self) -> bytes:
        return self._data

    def __repr__(self) -> str:
        fields = (f"{name}={value!r}" for name, value in vars(self).items() if name not in Struct.__annotations__)
        return f"{self._type_name}({', '.join(fields)})"


def encode(value: Any, ctype: CType, label: str) -> bytes:
    """`label` names the argument or field in errors."""
    if ctype.kind in "iu?":
        return _encode_integer(value, ctype, label)
    if ctype.kind in "fhb":
        return _encode_float(value, ctype, label)
    if ctype.kind == "[":
        return _encode_array(value, ctype, label)
    if ctype.kind == "{":
        return _encode_struct(value, ctype, label)
    raise TypeError(f"{label} is a pointer, which a struct built in Python cannot hold. Pass it as a parameter.")


def _encode_integer(value: Any, ctype: CType, label: str) -> bytes:
    if type(value) is not int and not isinstance(value, numbers.Integral):
        raise TypeError(f"{label} is {ctype.name}, so it takes an integer, but got {describe(value)}.")
    bits = 1 if ctype.kind == "?" else 8 * ctype.size
    lowest = -(1 << bits - 1) if ctype.kind == "i" else 0
    if not lowest <= operator.index(value) < lowest + (1 << bits):
        raise ValueError(
            f"{label} is {ctype.name}, whose range is {lowest} to {lowest + (1 << bits) - 1}, but got {value}. "
            "Widen the C++ type, or pass a value in range."
        )
    return operator.index(value).to_bytes(ctype.size, "little", signed=lowest < 0)


def _encode_float(value: Any, ctype: CType, label: str) -> bytes:
    if type(value) is not float and not isinstance(value, numbers.Real):
        raise TypeError(f"{label} is {ctype.name}, so it takes a number, but got {describe(value)}.")
    try:
        if ctype.kind != "b":
            return struct.pack(f"<{_FLOAT_FORMATS[ctype.size]}", value)
        # Rounds to nearest even, as torch does. Asking torch would make the launch several times slower.
        bits = int.from_bytes(struct.pack("<f", value), "little")
        rounded = 0x7FC0 if math.isnan(value) else (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
        if rounded & 0x7FFF != 0x7F80 or math.isinf(value):
            return rounded.to_bytes(2, "little")
    except (OverflowError, struct.error):
        pass
    raise ValueError(f"{label} is {ctype.name}, and {value} is beyond its range. Widen the C++ type.")


def _encode_array(value: Any, ctype: CType, label: str) -> bytes:
    assert ctype.element is not None
    length = ctype.size // ctype.element.size
    if not hasattr(value, "__len__") or isinstance(value, str | torch.Tensor):
        raise TypeError(f"{label} is an array, so it takes a sequence, but got {describe(value)}.")
    if len(value) != length:
        raise ValueError(f"{label} has {length} elements, but got {len(value)}.")
    return b"".join(encode(item, ctype.element, f"{label}[{index}]") for index, item in enumerate(value))


def _encode_struct(value: Any, ctype: CType, label: str) -> bytes:
    is_own_kind = isinstance(value, Struct) and value._type_name == ctype.name
    if not is_own_kind and not isinstance(value, bytes | bytearray):
        raise TypeError(
            f'{label} is a struct; build it with kernels.struct("{ctype.name}"). Got {describe(value)}. A union or '
            "an instance of a template is passed as bytes."
        )
    if len(data := bytes(value)) != ctype.size:
        raise ValueError(f"{label} is a {ctype.name} of {ctype.size} bytes, but got {len(data)} bytes.")
    return data
