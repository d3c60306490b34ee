"""Building the value of a C++ struct from its fields."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ascendc.compiler.frontend.exports import CType, Export
from ascendc.launch.values import Struct, encode


class StructType:
    """Builds values of one C++ struct from its fields, given by name. A nested struct may be given as a dict.

    A library tiling, such as TCubeTiling, may be left out in whole or in part, because only the vendor's host code can
    compute it. What is left out is zero.
    """

    def __init__(
        self,
        name: str,
        fields: Sequence[str],
        export: Export,
        find: Callable[[str], "StructType"],
        is_library_tiling: Callable[[str], bool],
    ) -> None:
        self._name, self._size, self._find = export.struct_name or name, export.size, find
        self._fields = dict(zip(fields, export.members, strict=True))
        if _misses_a_field(export):
            raise TypeError(
                f"{name} has a field that cannot be set by name, beside {', '.join(self._fields) or 'no other'}. "
                "Declare each as `type name;`, or pass the struct as bytes."
            )
        self._required = [
            field
            for field, (_, ctype) in self._fields.items()
            if not is_library_tiling(self._name) and not is_library_tiling(_innermost(ctype).name)
        ]

    def __call__(self, /, **values: Any) -> Struct:
        if values.keys() != self._fields.keys():
            unknown = [f"has no field '{name}'" for name in values if name not in self._fields]
            missing = [f"is missing field '{name}'" for name in self._required if name not in values]
            if unknown or missing:
                known = ", ".join(self._fields)
                raise TypeError(f"{self._name} {', '.join(unknown + missing)}. Its fields are: {known}.")
        data = bytearray(self._size)
        for name, value in values.items():
            offset, ctype = self._fields[name]
            if ctype.kind in "{[":
                value = values[name] = self._with_structs_built(value, ctype)
            data[offset : offset + ctype.size] = encode(value, ctype, f"Field '{name}' of {self._name}")
        return Struct(self._name, bytes(data), values)

    def _with_structs_built(self, value: Any, ctype: CType) -> Any:
        if ctype.kind == "{" and isinstance(value, Mapping):
            return self._find(ctype.name)(**value)
        if ctype.element and _innermost(ctype).kind == "{" and isinstance(value, list | tuple):
            return [self._with_structs_built(item, ctype.element) for item in value]
        return value


def _misses_a_field(export: Export) -> bool:
    """Fields are found by parsing the source, so this looks for bytes that are neither a known field nor padding."""
    unset = bytearray(export.value_mask or export.size)
    for offset, ctype in export.members:
        unset[offset : offset + ctype.size] = bytes(ctype.size)
    return any(unset)


def _innermost(ctype: CType) -> CType:
    return _innermost(ctype.element) if ctype.kind == "[" and ctype.element else ctype
