"""Lays out the tiling data: one field for each number that the launch function passes to the kernel."""

from collections.abc import Iterable

from ascendc.export.interface import Names
from ascendc.export.tracing.launches import Argument, Field
from ascendc.export.translation import Variant
from ascendc.export.writing import cxx


class TilingData:
    def __init__(self, op_type: str, variants: Iterable[Variant]) -> None:
        self.op_type, self.name = op_type, f"{op_type}TilingData"
        self.fields: dict[Field, list[str]] = {}  # A field that is in several structs has a name in each.
        self.offsets: dict[Argument, int] = {}  # Of each struct that the kernel reads through a pointer.
        self._names, self._lines, self._size = Names(), list[str](), 0
        arguments = list(dict.fromkeys(each for variant in variants for each in variant.arguments))
        for struct in (each for each in arguments if each.source == "fields" and each.ctype.kind == "*"):
            start = self.offsets[struct] = self._size
            self._lines.append(
                f"// The kernel reads these fields as the struct behind '{struct.parameter}'. Keep the two alike."
            )
            for field in sorted(struct.fields, key=lambda each: each.offset):
                self._pad_to(start + field.offset)
                self._add(field)
            self._pad_to(start + -(-struct.struct_bytes // 8) * 8)
        # With the widest first there is no padding, so the layout is the same under any packing.
        loose = dict.fromkeys(field for each in arguments if each not in self.offsets for field in each.fields)
        for field in sorted(loose, key=lambda each: -_size_of(each)):
            self._add(field)
        if not self._size:
            self._pad_to(8)

    def _add(self, field: Field) -> None:
        name = self._names.new(field.path if field.path.startswith(".") else field.parameter + field.path)
        self.fields.setdefault(field, []).append(name)
        self._lines.append(f"TILING_DATA_FIELD_DEF({type_of(field)}, {name});")
        self._size += _size_of(field)

    def _pad_to(self, offset: int) -> None:
        if offset > self._size:
            self._lines.append(
                f"TILING_DATA_FIELD_DEF_ARR(uint8_t, {offset - self._size}, {self._names.new('padding')});"
            )
            self._size = offset

    def header(self) -> str:
        return cxx.source(
            [
                "// The tiling data: the values that the host passes to the kernel at each launch.",
                "#pragma once",
                "",
                '#include "register/tilingdata_base.h"',
                "",
                "namespace optiling {",
                "",
                f"BEGIN_TILING_DATA_DEF({self.name})",
                *self._lines,
                "END_TILING_DATA_DEF;",
                "",
                f"REGISTER_TILING_DATA_CLASS({self.op_type}, {self.name})",
                "",
                "}  // namespace optiling",
            ]
        )


def type_of(field: Field) -> str:
    """Host code has no 16-bit floats, so the kernel's entry converts those."""
    return "float" if field.ctype.kind in "hb" else field.ctype.name


def _size_of(field: Field) -> int:
    return 4 if field.ctype.kind in "hb" else field.ctype.size
