"""What `ascendc.load` returns: the entries and structs of some sources, built as they are asked for."""

import functools
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch

from ascendc import _engine, _runtime
from ascendc._tensors import describe
from ascendc.compiler import cache, dtype_macros, exports, kernel_library
from ascendc.compiler.exports import Export
from ascendc.compiler.kernel_library import Facts
from ascendc.compiler.launcher import Launcher
from ascendc.compiler.outline import Outline, spelling
from ascendc.compiler.toolchain import Variant
from ascendc.compiler.unit import Unit
from ascendc.compiler.values import CXX_TYPES, Struct, encode
from ascendc.compiler.vendor import VendorKernel


class _Source:
    """One source file. Loading it builds its base library, so that a mistake in it shows at once."""

    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self._base_variant = Variant(_runtime.host_variant())
        facts, self._base_exports = _load(unit, self._base_variant, None)
        self.outline: Outline = facts["outline"]
        self.dtype_names = facts["dtype_names"]

    def export(self, expression: str, defines: Mapping[str, str], variant: Variant) -> Export:
        if variant == self._base_variant and not defines and expression in self._base_exports:
            return self._base_exports[expression]
        return _load(self.unit.with_defines(defines), variant, [expression])[1][expression]


def _load(unit: Unit, variant: Variant, expressions: Sequence[str] | None) -> tuple[Facts, dict[str, Export]]:
    built = cache.obtain(kernel_library.recipe(unit, variant, expressions), unit.source.with_name("prebuilt"))
    return built.facts, {} if built.library is None else exports.read(built.library, built.facts["exports"])


class Entry:
    """A `__global__` function. Launch it as `entry[blocks](...)`, or `entry.of(...)[blocks](...)` if it has choices."""

    def __init__(self, source: _Source, name: str) -> None:
        self._source, self._name = source, name
        self._launchers: dict[Any, Launcher] = {}

    def of(
        self,
        *template_arguments: torch.dtype | int | str,
        dtypes: Mapping[str, torch.dtype] | None = None,
        tiling_key: int | None = None,
    ) -> Launcher:
        """Picks an instantiation, compiling it on first use.

        A template argument is a dtype, an integer, a bool, or C++ text. For an operator-project kernel, `dtypes` sets
        each DTYPE_<NAME> and `tiling_key` is the key that TILING_KEY_IS matches.
        """
        key = (template_arguments, dtypes and tuple(dtypes.items()), tiling_key)
        if key not in self._launchers:
            self._launchers[key] = self._instantiate(template_arguments, dtypes or {}, tiling_key)
        return self._launchers[key]

    def __getitem__(self, blocks: int) -> Callable[..., None]:
        return self.of()[blocks]

    def __call__(self, *arguments: Any) -> None:
        raise TypeError(f"A launch needs a number of blocks: write {self._name}[blocks](...).")

    def __repr__(self) -> str:
        return f"<kernel {self._name} in {self._source.unit.source}>"

    def _instantiate(self, arguments: Sequence[Any], dtypes: Mapping[str, Any], tiling_key: int | None) -> Launcher:
        outline = self._source.outline["entries"][self._name]
        if arguments and not outline["is_template"]:
            raise TypeError(f"Kernel {self._name} is not a template. Launch it as {self._name}[blocks](...).")
        if outline["is_template"] and not arguments:
            raise TypeError(f"Kernel {self._name} is a template. Pick an instantiation, as in .of(torch.float32).")
        types = {name.upper(): _spell(dtype) for name, dtype in dtypes.items()}
        if missing := [name for name in self._source.dtype_names if name not in types]:
            raise TypeError(
                f"Kernel {self._name} needs a dtype for each of {missing}. Pass them as .of(dtypes={{...}})."
            )
        defines = dtype_macros.defines(types)
        if tiling_key is not None:
            defines["ASCENDC_TILING_KEY"] = f"{int(tiling_key)}ULL"
        instance = f"{self._name}<{','.join(map(_spell, arguments))}>" if arguments else self._name
        export_of = functools.cache(functools.partial(self._source.export, exports.of_kernel(instance), defines))
        export = export_of(Variant(_runtime.host_variant()))
        kernel: _runtime.Kernel | VendorKernel
        if _engine.name() == "host":
            kernel = _runtime.Kernel(instance, lambda variant: export_of(Variant(variant)).entry)
        elif tiling_key is None:
            kernel = VendorKernel(self._source.unit.with_defines(defines), instance, export)
        else:
            raise NotImplementedError("On the ascend engine, a tiling key needs the vendor's operator-project build.")
        return Launcher(instance, outline["parameters"], export, kernel)


class StructType:
    """Builds values of one C++ struct from its fields, given by name."""

    def __init__(self, name: str, fields: Sequence[str], export: Export) -> None:
        self._name, self._size = export.struct_name or name, export.size
        self._fields = dict(zip(fields, export.members, strict=True))

    def __call__(self, /, **values: Any) -> Struct:
        if values.keys() != self._fields.keys():
            unknown = [f"has no field '{name}'" for name in values if name not in self._fields]
            missing = [f"is missing field '{name}'" for name in self._fields if name not in values]
            raise TypeError(f"{self._name} {', '.join(unknown + missing)}. Its fields are: {', '.join(self._fields)}.")
        data = bytearray(self._size)
        for name, (offset, ctype) in self._fields.items():
            data[offset : offset + ctype.size] = encode(values[name], ctype, f"Field '{name}' of {self._name}")
        return Struct(self._name, bytes(data), values)


class Kernels:
    """Each entry point is an attribute. One whose name is taken or ambiguous is `kernels["namespace::name"]`."""

    def __init__(self, units: Sequence[Unit]) -> None:
        self._sources = [_Source(unit) for unit in units]
        self._entries = [(name, Entry(source, name)) for source in self._sources for name in source.outline["entries"]]
        self._struct_types: dict[str, StructType] = {}

    def __getitem__(self, name: str) -> Entry:
        found = self._find(name, "kernel", (known for known, _ in self._entries))
        matches = [entry for known, entry in self._entries if known == found]
        if len(matches) > 1:
            raise LookupError(f"Several of these sources define the kernel {found}. Load them separately.")
        return matches[0]

    def __getattr__(self, name: str) -> Entry:
        if name.startswith("__") or "_entries" not in self.__dict__:
            raise AttributeError(name)
        try:
            self.__dict__[name] = self[name]
        except LookupError as error:
            raise AttributeError(str(error)) from None
        return self.__dict__[name]

    def __dir__(self) -> list[str]:
        return ["struct", *(name.split("::")[-1] for name, _ in self._entries)]

    def struct(self, name: str) -> StructType:
        """The struct of that name, laid out as the compiler lays it out."""
        if name not in self._struct_types:
            owners = {known: source for source in reversed(self._sources) for known in source.outline["structs"]}
            found = self._find(name, "struct", owners)
            fields = self._fields_of(found, owners[found].outline)
            # The source has to compile, and tiling data does not depend on the dtypes.
            any_dtypes = dtype_macros.defines(dict.fromkeys(owners[found].dtype_names, "float"))
            export = owners[found].export(exports.of_struct(found, fields), any_dtypes, Variant.PORTABLE)
            self._struct_types[name] = StructType(found, fields, export)
        return self._struct_types[name]

    def _fields_of(self, name: str, outline: Outline) -> list[str]:
        struct = outline["structs"][name]
        bases = (self._find(base, "struct", outline["structs"]) for base in struct["bases"])
        return [*(field for base in bases for field in self._fields_of(base, outline)), *struct["fields"]]

    def _find(self, name: str, kind: str, qualified_names: Iterable[str]) -> str:
        known = list(dict.fromkeys(qualified_names))
        matches = [name] if name in known else [it for it in known if it.endswith(f"::{name}")]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise LookupError(f"The {kind} name {name!r} is ambiguous. Give one of: {', '.join(matches)}.")
        files = ", ".join(source.unit.source.name for source in self._sources)
        raise LookupError(
            f"There is no {kind} named {name!r} in {files}. Its {kind}s are: {', '.join(known) or 'none'}."
        )


def _spell(argument: Any) -> str:
    if isinstance(argument, torch.dtype) and argument in CXX_TYPES:
        return CXX_TYPES[argument]
    if isinstance(argument, str):
        return spelling(argument)
    if isinstance(argument, numbers.Integral):
        return str(argument).lower()
    raise TypeError(f"A template argument is an integer, C++ text or a dtype that C++ has, not {describe(argument)}.")
