"""What `ascendc.load` returns: the entries and structs of some sources, found by name and built on first use."""

import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from ascendc import _runtime, engines
from ascendc._tensors import describe
from ascendc.compiler.build.toolchain import Variant
from ascendc.compiler.frontend import dtype_macros
from ascendc.compiler.frontend.instance import Instance
from ascendc.compiler.frontend.outline import StructOutline, spelling, unqualified
from ascendc.compiler.frontend.unit import Unit
from ascendc.compiler.targets.loaded_source import LoadedSource
from ascendc.launch.launcher import Launcher, Signature
from ascendc.launch.values import CXX_TYPES, TORCH_DTYPES, StructType


class Entry:
    """A `__global__` function. Launch it as `entry[blocks](...)`, or `entry.of(...)[blocks](...)` if it has choices."""

    def __init__(self, source: LoadedSource, name: str) -> None:
        self.source, self._name = source, name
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
        key = (template_arguments, tuple(dtypes.items()) if dtypes else (), tiling_key)
        if key not in self._launchers:
            self._launchers[key] = self._new_launcher(self.instance(template_arguments, dtypes or {}, tiling_key))
        return self._launchers[key]

    def __getitem__(self, blocks: int) -> Callable[..., None]:
        return self.of()[blocks]

    def __call__(self, *arguments: Any) -> None:
        raise TypeError(f"A launch needs a number of blocks: write {self._name}[blocks](...).")

    def __repr__(self) -> str:
        return f"<kernel {self._name} in {self.source.unit.source}>"

    def instance(self, arguments: Iterable[Any], dtypes: Mapping[str, Any], tiling_key: int | None) -> Instance:
        """Describes what `of` would build for these choices, without building it."""
        return replace(
            self.source.base,
            entry=self._name,
            template_arguments=tuple(map(_as_cxx, arguments)),
            dtypes={name.upper(): _as_cxx(dtype) for name, dtype in dtypes.items()},
            tiling_key=None if tiling_key is None else _as_key(tiling_key),
        )

    def _new_launcher(self, instance: Instance) -> Launcher:
        built = self.source.build(instance)
        kernel = engines.current().load_kernel(instance, built)
        parameters = self.source.outline["entries"][self._name]["parameters"]
        used = self.source.metadata["dtypes_by_entry"].get(unqualified(self._name))
        macros = {}  # Each DTYPE_<NAME> and its dtype, by the parameter that it describes.
        for macro, cxx_type in instance.configured_unit.defines.items():
            name = macro.removeprefix("DTYPE_")
            applies = name != macro and cxx_type in TORCH_DTYPES and (used is None or name in used)
            if applies and (parameter := dtype_macros.parameter_of(name, parameters)):
                macros[parameter] = macro, TORCH_DTYPES[cxx_type]
        return Launcher(kernel, Signature(instance.name, parameters, built.export, macros))


class Kernels:
    """Each entry point is an attribute. One whose name is taken or ambiguous is `kernels["namespace::name"]`."""

    def __init__(self, units: Sequence[Unit]) -> None:
        self._sources = [LoadedSource(unit, Variant(_runtime.host_variant())) for unit in units]
        self._entries = [(name, Entry(source, name)) for source in self._sources for name in source.outline["entries"]]
        self._own_structs = [name for source in self._sources for name in source.outline["structs"]]
        self._library_tilings = {name for source in self._sources for name in source.structs} - {*self._own_structs}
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
        return ["struct", *(unqualified(name) for name, _ in self._entries)]

    def struct(self, name: str) -> StructType:
        """Returns the struct of that name, laid out as the compiler lays it out."""
        if name not in self._struct_types:
            own, library = self._own_structs, _matches(name, self._library_tilings)
            found = min(library) if library and not _matches(name, own) else self._find(name, "struct", own)
            source = next(source for source in self._sources if found in source.structs)
            fields = self._fields_of(found, source.structs)
            export = source.layout(found, fields)
            for other in self._sources:
                if other.structs.get(found, source.structs[found]) != source.structs[found]:
                    raise LookupError(f"These sources give the struct {found} different fields. Load them separately.")
            self._struct_types[name] = StructType(found, fields, export, self.struct, self._library_tilings)
        return self._struct_types[name]

    def _fields_of(self, name: str, structs: Mapping[str, StructOutline]) -> list[str]:
        struct = structs[name]
        if member := struct["unsupported_member"]:
            raise TypeError(
                f"{name} has {member}, which cannot be set by name. Use plain fields, or pass the struct as bytes."
            )
        bases = (self._find(base, "struct", structs) for base in struct["bases"])
        fields = [*(field for base in bases for field in self._fields_of(base, structs)), *struct["fields"]]
        if len(set(fields)) < len(fields):
            raise TypeError(
                f"{name} and its bases have two fields of one name. Rename one, or pass the struct as bytes."
            )
        return fields

    def _find(self, name: str, kind: str, qualified_names: Iterable[str]) -> str:
        known = list(dict.fromkeys(qualified_names))
        matches = [name] if name in known else _matches(name, known)
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise LookupError(f"The {kind} name {name!r} is ambiguous. Give one of: {', '.join(matches)}.")
        files = ", ".join(source.unit.source.name for source in self._sources)
        raise LookupError(
            f"There is no {kind} named {name!r} in {files}. Its {kind}s are: {', '.join(known) or 'none'}."
        )


def _matches(name: str, qualified_names: Iterable[str]) -> list[str]:
    return [qualified for qualified in qualified_names if f"::{qualified}".endswith(f"::{name}")]


def _as_key(key: object) -> int:
    if not isinstance(key, numbers.Integral):
        raise TypeError(f"A tiling key is an integer, but got {describe(key)}.")
    if not 0 <= int(key) < 2**64:
        raise ValueError(f"A tiling key is from 0 to 2**64 - 1, but got {key}.")
    return int(key)


def _as_cxx(argument: Any) -> str:
    if isinstance(argument, torch.dtype) and argument in CXX_TYPES:
        return CXX_TYPES[argument]
    if isinstance(argument, str):
        return spelling(argument)
    if isinstance(argument, numbers.Integral):
        return str(argument).lower()
    raise TypeError(f"A template argument is an integer, C++ text or a dtype that C++ has, not {describe(argument)}.")
