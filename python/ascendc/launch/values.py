"""Converts Python values to the bytes of C++ numbers, arrays and structs. Nothing is truncated or wrapped silently."""

import math
import numbers
import operator
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch

from ascendc._tensors import describe
from ascendc.compiler.frontend.dtype_macros import CXX_TYPE_OF_CODE
from ascendc.compiler.frontend.exports import CType, Export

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
DTYPES_BY_CODE = {code: TORCH_DTYPES[cxx_type] for code, cxx_type in CXX_TYPE_OF_CODE.items()}  # The vendor's codes.
DTYPES_BY_CODE |= {16: torch.complex64, 17: torch.complex128, 33: torch.complex32}
_FLOAT_FORMATS = {2: "e", 4: "f", 8: "d"}


class Struct:
    """The value of a C++ struct. `bytes(value)` is its memory, and its fields read as attributes."""

    def __init__(self, type_name: str, data: bytes, fields: Mapping[str, Any]) -> None:
        self.__dict__.update(fields, _type_name=type_name, _data=data)

    _type_name: str
    _data: bytes

    if TYPE_CHECKING:

        def __getattr__(self, field: str) -> Any: ...

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A {self._type_name} cannot be changed. Build a new one with another {name}.")

    def __bytes__(self) -> bytes:
        return self._data

    def __repr__(self) -> str:
        fields = (f"{name}={value!r}" for name, value in vars(self).items() if name not in Struct.__annotations__)
        return f"{self._type_name}({', '.join(fields)})"


class StructType:
    """Builds values of one C++ struct from its fields, given by name. A nested struct may be given as a dict.

    A library tiling, such as TCubeTiling, may be left out in whole or in part, because a kernel reads few of its
    fields. What is left out is zero.
    """

    def __init__(
        self, name: str, fields: Sequence[str], export: Export, find: Callable[[str], "StructType"], tilings: set[str]
    ) -> None:
        """`find` looks up a nested struct's type. `tilings` names the library tilings."""
        self.name, self.size, self.nested = export.struct_name or name, export.size, find
        self.fields = dict(zip(fields, export.members, strict=True))
        if _misses_a_field(export):
            raise TypeError(
                f"{name} has a field that cannot be set by name, beside {', '.join(self.fields) or 'no other'}. "
                "Declare each as `type name;`, or pass the struct as bytes."
            )
        types = {field: _innermost(ctype).name for field, (_, ctype) in self.fields.items()}
        self._required = [] if self.name in tilings else [field for field in types if types[field] not in tilings]

    def __call__(self, /, **values: Any) -> Struct:
        if values.keys() != self.fields.keys():
            unknown = [f"has no field '{name}'" for name in values if name not in self.fields]
            missing = [f"is missing field '{name}'" for name in self._required if name not in values]
            if unknown or missing:
                known = ", ".join(self.fields)
                raise TypeError(f"{self.name} {', '.join(unknown + missing)}. Its fields are: {known}.")
        data = bytearray(self.size)
        for name, value in values.items():
            offset, ctype = self.fields[name]
            if ctype.kind in "{[":
                value = values[name] = self._with_structs_built(value, ctype)
            data[offset : offset + ctype.size] = encode(value, ctype, f"Field '{name}' of {self.name}")
        return Struct(self.name, bytes(data), values)

    def _with_structs_built(self, value: Any, ctype: CType) -> Any:
        if ctype.kind == "{" and isinstance(value, Mapping):
            return self.nested(ctype.name)(**value)
        if ctype.element and _innermost(ctype).kind == "{" and isinstance(value, list | tuple):
            return [self._with_structs_built(item, ctype.element) for item in value]
        return value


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


def _misses_a_field(export: Export) -> bool:
    """Fields are found by parsing the source, so this looks for bytes that are neither a known field nor padding."""
    unset = bytearray(export.value_mask or export.size)
    for offset, ctype in export.members:
        unset[offset : offset + ctype.size] = bytes(ctype.size)
    return any(unset)


def _innermost(ctype: CType) -> CType:
    return _innermost(ctype.element) if ctype.kind == "[" and ctype.element else ctype
