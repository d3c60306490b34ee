"""Gets signatures and layouts from the compiler, by appending a table to the source and reading it once loaded.

The C++ side is csrc/engines/host/ascendc/exports.h.
"""

import ctypes
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ascendc._errors import BuildError
from ascendc.compiler.build.artifact import Artifact
from ascendc.compiler.frontend.launches import string_literal

_TYPE_NAME = re.compile(r"\[(?:with )?T = (.*)\]")
_UNNAMED_NAMESPACE = re.compile(r"(?:\{anonymous\}|\(anonymous namespace\))::")  # As g++ and clang++ spell it.


@dataclass(frozen=True)
class CType:
    kind: str  # One character. exports.h lists them.
    size: int
    name: str
    element: "CType | None"
    spelling: str  # The compiler's name for it. For an enum, `name` is the underlying integer type instead.


@dataclass(frozen=True)
class Export:
    """A kernel with its parameters, or a struct with its fields."""

    code: int = field(compare=False)  # The address of a kernel's AscendcCode.
    size: int
    members: tuple[tuple[int, CType], ...]  # Offsets and types.
    struct_name: str | None  # As the compiler spells it, whichever alias was asked for.
    value_mask: bytes = b""  # Zero at a struct's padding. Empty if the compiler cannot tell.
    location: tuple[str, int] = field(default=("", 0), compare=False)  # The library, and the offset in its table.


def of_kernel(instance: str, cube_half: str = "") -> str:
    """`cube_half` is the symbol of the source's, if it has one."""
    arguments = f"&{cube_half}, {string_literal(instance)}" if cube_half else ""
    return f"::ascendc::exports::of_kernel<&::{instance}>({arguments})"


def of_struct(name: str, fields: Sequence[str]) -> str:
    members = (
        f"::ascendc::exports::Member{{__builtin_offsetof(::{name}, {field}), "
        f"&::ascendc::exports::kType<decltype(::{name}::{field})>}}"
        for field in fields
    )
    return f"::ascendc::exports::of_struct<::{name}>({', '.join(members)})"


def table(expressions: Iterable[str]) -> str:
    """Returns C++ to append to a preprocessed source."""
    rows = "".join(f"{expression}, " for expression in expressions)
    return (
        '\n# 1 "<what Python asked for>"\n'
        'extern "C" __attribute__((visibility("default"))) const ::ascendc::exports::Export* ascendc_exports() {\n'
        f"  static const ::ascendc::exports::Export exports[] = {{{rows}{{}}}};\n"
        "  return exports;\n"
        "}\n"
    )


class _Type(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_char),
        ("bytes", ctypes.c_uint32),
        ("signature", ctypes.CFUNCTYPE(ctypes.c_char_p)),
        ("element", ctypes.c_void_p),
    )


class _Member(ctypes.Structure):
    _fields_ = (("offset", ctypes.c_uint32), ("type", ctypes.c_void_p))


class _Export(ctypes.Structure):
    _fields_ = (
        ("code", ctypes.c_size_t * 3),
        ("bytes", ctypes.c_uint32),
        ("member_count", ctypes.c_uint32),
        ("members", ctypes.POINTER(_Member)),
        ("type", ctypes.c_void_p),
        ("value_mask", ctypes.c_void_p),
    )


def read(built: Artifact, names: Sequence[str]) -> dict[str, Export]:
    """Loads a library, and names the rows of its table. It is never unloaded, since graphs may hold its code."""
    if built.library is None:
        return {}
    try:
        exports = ctypes.CDLL(str(built.library)).ascendc_exports
    except OSError as error:
        raise BuildError(f"Built code did not load: {error}. Is its folder mounted noexec?") from error
    exports.restype = ctypes.POINTER(_Export)
    rows = exports()
    return {
        name: _read_export(rows[at], (str(built.library), at * ctypes.sizeof(_Export))) for at, name in enumerate(names)
    }


def _read_export(raw: _Export, location: tuple[str, int]) -> Export:
    members = tuple((member.offset, _read_type(member.type)) for member in raw.members[: raw.member_count])
    value_mask = ctypes.string_at(raw.value_mask, raw.bytes) if raw.value_mask else b""
    return Export(
        ctypes.addressof(raw), raw.bytes, members, _read_type(raw.type).name if raw.type else None, value_mask, location
    )


def _read_type(address: int) -> CType:
    raw = _Type.from_address(address)
    kind, element = raw.kind.decode(), _read_type(raw.element) if raw.element else None
    known = {"h": "half", "b": "bfloat16_t", "i": f"int{8 * raw.bytes}_t", "u": f"uint{8 * raw.bytes}_t"}
    spelling = _UNNAMED_NAMESPACE.sub("", _TYPE_NAME.findall(raw.signature().decode(errors="replace"))[0])
    return CType(kind, raw.bytes, known.get(kind, spelling), element, spelling)
