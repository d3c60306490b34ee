"""Reads what a library of host code declares, by loading it. The C side is csrc/compat/ascendc/op_host_abi.h."""

import ctypes
import enum
import os
from collections.abc import Sequence
from ctypes import POINTER, Structure, c_char_p, c_int32, c_uint64, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ascendc._errors import BuildError

_ABI_VERSION = 1


class Kind(enum.IntEnum):
    """The runtime's AscendcValueKind."""

    ABSENT, TENSOR, INT, FLOAT, BOOL, STRING, INT_ARRAY, FLOAT_ARRAY, BOOL_ARRAY = range(9)
    SCALAR, LIST, INVALID = range(9, 12)  # Only a built-in op is given these.


ARRAY_ELEMENTS: dict[Kind, Any] = {
    Kind.INT_ARRAY: ctypes.c_int64,
    Kind.FLOAT_ARRAY: ctypes.c_float,
    Kind.BOOL_ARRAY: ctypes.c_bool,
}
_ARRAY_OF_DTYPE = {0: Kind.FLOAT_ARRAY, 12: Kind.BOOL_ARRAY}


@dataclass(frozen=True)
class TensorDefinition:
    name: str
    dtypes: Sequence[int]  # The vendor's code, for each of the op's combinations.
    is_optional: bool
    kind: Kind  # What a caller passes. That is an array if the host code reads the values.


@dataclass(frozen=True)
class AttributeDefinition:
    name: str
    kind: Kind
    default: Any  # None if the attribute is required.


class TilingField(NamedTuple):
    name: str
    type: str
    length: int  # 0 unless it is an array.
    nested: "TilingStruct | None"


class TilingStruct(NamedTuple):
    name: str
    size: int
    fields: tuple[TilingField, ...]


@dataclass(frozen=True)
class OpDefinition:
    name: str
    refusal: str | None  # Why it cannot run here.
    inputs: Sequence[TensorDefinition]
    attributes: Sequence[AttributeDefinition]
    outputs: Sequence[TensorDefinition]
    combination_count: int
    tilings: Sequence[tuple[str, TilingStruct]]  # Each is for the op, or for `<op>_<key>`.

    def is_in_place(self, output: TensorDefinition) -> bool:
        """An output that is named as an input is that input, and is left out of the op's C function."""
        return any(tensor.name == output.name for tensor in self.inputs)

    @property
    def parameters(self) -> list[TensorDefinition | AttributeDefinition]:
        """Those of the op's C function."""
        return [*self.inputs, *self.attributes, *(output for output in self.outputs if not self.is_in_place(output))]


def read(library: Path) -> list[OpDefinition]:
    try:
        describe = getattr(ctypes.CDLL(str(library)), "ascendc_host_code", None)
    except OSError as error:
        raise BuildError(f"The host code did not load: {error}. Build or load its project again.") from error
    if describe is None:  # It has no OP_ADD.
        return []
    describe.restype = POINTER(_HostCode)
    code = describe().contents
    if code.abi_version != _ABI_VERSION:
        raise BuildError(f"{library} was built for another version of this SDK. Build its project again.")
    registered = code.registrations[: code.registration_count]
    tilings = list(dict.fromkeys((os.fsdecode(each.op), _read_struct(each.tiling)) for each in registered))
    return [_read_op(op, tilings) for op in code.ops[: code.op_count]]


def _read_op(op: "_Op", tilings: Sequence[tuple[str, TilingStruct]]) -> OpDefinition:
    def read_tensor(raw: _Tensor) -> TensorDefinition:
        dtypes = raw.dtypes[: op.combination_count]
        kind = _ARRAY_OF_DTYPE.get(dtypes[0], Kind.INT_ARRAY) if raw.is_value_dependent and dtypes else Kind.TENSOR
        return TensorDefinition(os.fsdecode(raw.name), dtypes, bool(raw.is_optional), kind)

    name = os.fsdecode(op.name)
    return OpDefinition(
        name,
        op.refusal and os.fsdecode(op.refusal),
        list(map(read_tensor, op.inputs[: op.input_count])),
        [
            AttributeDefinition(os.fsdecode(raw.name), Kind(raw.kind), _read_value(raw.default))
            for raw in op.attributes[: op.attribute_count]
        ],
        list(map(read_tensor, op.outputs[: op.output_count])),
        op.combination_count,
        [(key, struct) for key, struct in tilings if key == name or key.removeprefix(f"{name}_")[0].isdigit()],
    )


def _read_value(value: "_Value") -> Any:
    if element := ARRAY_ELEMENTS.get(value.kind):
        return list((element * value.count).from_address(value.data))
    if value.kind == Kind.STRING:
        return os.fsdecode(ctypes.string_at(value.data))
    return {Kind.INT: value.integer, Kind.FLOAT: value.real, Kind.BOOL: bool(value.integer)}.get(value.kind)


def _read_struct(address: int) -> TilingStruct:
    struct = _Struct.from_address(address)
    fields = (
        TilingField(
            os.fsdecode(raw.name), os.fsdecode(raw.type), raw.length, _read_struct(raw.nested()) if raw.nested else None
        )
        for raw in struct.fields[: struct.field_count]
    )
    return TilingStruct(os.fsdecode(struct.name), struct.bytes, tuple(fields))


def _fields(**types: Any) -> list[tuple[str, Any]]:
    return list(types.items())


class _Value(Structure):
    _fields_ = _fields(
        kind=c_int32,
        dtype=c_int32,
        count=c_uint64,
        data=c_void_p,
        layout=c_void_p * 2,
        integer=ctypes.c_int64,
        real=ctypes.c_double,
    )


class _Tensor(Structure):
    _fields_ = _fields(
        name=c_char_p, dtypes=POINTER(c_int32), is_optional=c_int32, is_value_dependent=c_int32, strides=c_int32
    )


class _Attribute(Structure):
    _fields_ = _fields(name=c_char_p, kind=c_int32, default=_Value)


class _Field(Structure):
    _fields_ = _fields(name=c_char_p, type=c_char_p, length=c_uint64, nested=ctypes.CFUNCTYPE(c_void_p))


class _Struct(Structure):
    _fields_ = _fields(name=c_char_p, bytes=c_uint64, field_count=c_uint64, fields=POINTER(_Field))


class _Registration(Structure):
    _fields_ = _fields(op=c_char_p, tiling=c_void_p)


class _Op(Structure):
    _fields_ = [
        *_fields(name=c_char_p, refusal=c_char_p, input_count=c_uint64, attribute_count=c_uint64),
        *_fields(output_count=c_uint64, combination_count=c_uint64, inputs=POINTER(_Tensor)),
        *_fields(attributes=POINTER(_Attribute), outputs=POINTER(_Tensor), functions=c_void_p * 4),
    ]


class _HostCode(Structure):
    _fields_ = [
        *_fields(abi_version=ctypes.c_uint32, op_count=c_uint64, registration_count=c_uint64),
        *_fields(ops=POINTER(_Op), registrations=POINTER(_Registration)),
    ]
