"""What `ascendc.load` returns: the entries and structs of some sources, built as they are asked for."""

import contextlib
import functools
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ascendc import _runtime, engines
from ascendc._errors import BuildError
from ascendc._tensors import describe
from ascendc.compiler.build import cache, toolchain
from ascendc.compiler.build.loaded_files import LoadedFiles
from ascendc.compiler.build.toolchain import Variant
from ascendc.compiler.frontend import dtype_macros, exports
from ascendc.compiler.frontend.exports import Export
from ascendc.compiler.frontend.outline import Outline, StructOutline, spelling
from ascendc.compiler.frontend.tiling import markers
from ascendc.compiler.frontend.unit import Unit
from ascendc.compiler.targets import host
from ascendc.compiler.targets.host import Metadata
from ascendc.engines.engine import BuiltKernel
from ascendc.launch.launcher import DtypeMacro, Launcher
from ascendc.launch.structs import StructType
from ascendc.launch.values import CXX_TYPES


class _Source:
    """One source file. Loading it builds its base library, so that a mistake in it shows at once."""

    def __init__(self, unit: Unit) -> None:
        self._base_variant = Variant(_runtime.host_variant())
        self.files = LoadedFiles(unit.source)
        metadata, self._base_exports = self._load(unit, self._base_variant, None)
        self._base_metadata = metadata
        self.unit = unit.with_defines(metadata["formats"])
        self.outline: Outline = metadata["outline"]
        self.dtype_names = metadata["dtype_names"]
        self.dtypes_by_entry = metadata["dtypes_by_entry"]
        self.taken_names = metadata["taken_names"]
        self.keys = metadata["keys"]
        self.structs = metadata["library_tilings"] | self.outline["structs"]

    def export(self, expression: str, defines: Mapping[str, str], variant: Variant) -> Export:
        return self.build(expression, defines, variant)[1]

    def build(self, expression: str, defines: Mapping[str, str], variant: Variant) -> tuple[Metadata, Export]:
        if variant == self._base_variant and not defines and expression in self._base_exports:
            return self._base_metadata, self._base_exports[expression]
        metadata, found = self._load(self.unit.with_defines(defines), variant, [expression])
        return metadata, found[expression]

    def entry_address(self, instance: str, defines: Mapping[str, str], variant: int) -> int:
        expression = exports.of_kernel(instance)
        if variant != toolchain.CHECKED_VARIANT:
            return self.export(expression, defines, Variant(variant)).entry
        if not defines and instance in self.outline["entries"] and expression in self._base_exports:
            return self._checked_plain_entries[expression].entry
        return self.export(expression, {**defines, **toolchain.CHECKED_DEFINES}, self._base_variant).entry

    @functools.cached_property
    def _checked_plain_entries(self) -> dict[str, Export]:
        """One build serves them all. A template's instantiations are larger, and often only one of them is wanted."""
        plain = [exports.of_kernel(name) for name, it in self.outline["entries"].items() if not it["is_template"]]
        return self._load(self.unit.with_defines(toolchain.CHECKED_DEFINES), self._base_variant, plain)[1]

    def layout(self, struct: str, fields: Sequence[str]) -> Export:
        expression = exports.of_struct(struct, fields)
        if self.unit.tiling and struct in self.unit.tiling.structs:
            library = cache.get_or_build(host.layout_recipe(self.unit.tiling, expression)).library
            assert library is not None
            return exports.read(library, [expression])[expression]

        def with_dtypes(cxx_type: str) -> Export:
            defines = dtype_macros.defines(dict.fromkeys(self.dtype_names, cxx_type), self.taken_names)
            return self.export(expression, defines, Variant.PORTABLE)

        # The declarations need some dtypes to compile. A second choice shows whether the layout follows them.
        export = other = with_dtypes("float")
        if self.dtype_names:
            with contextlib.suppress(BuildError):
                other = with_dtypes("half")
        if other != export:
            raise TypeError(
                f"The layout of {struct} depends on a DTYPE_ macro. Give its fields fixed types, or set the macro in "
                "the defines of ascendc.load."
            )
        return export

    def _load(
        self, unit: Unit, variant: Variant, expressions: Sequence[str] | None
    ) -> tuple[Metadata, dict[str, Export]]:
        built = self.files.get_or_build(
            lambda: host.recipe(unit, variant, expressions), unit.source.with_name("prebuilt")
        )
        return built.metadata, {} if built.library is None else exports.read(built.library, built.metadata["exports"])


class _Instance(NamedTuple):
    name: str
    defines: Mapping[str, str]
    export: Export
    device_code: str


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
        key = (template_arguments, tuple(dtypes.items()) if dtypes else (), tiling_key)
        if key not in self._launchers:
            self._launchers[key] = self._instantiate(template_arguments, dtypes or {}, tiling_key)
        return self._launchers[key]

    def __getitem__(self, blocks: int) -> Callable[..., None]:
        return self.of()[blocks]

    def __call__(self, *arguments: Any) -> None:
        raise TypeError(f"A launch needs a number of blocks: write {self._name}[blocks](...).")

    def __repr__(self) -> str:
        return f"<kernel {self._name} in {self._source.unit.source}>"

    def _build(self, arguments: Sequence[Any], dtypes: Mapping[str, Any], tiling_key: int | None) -> _Instance:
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
        defines = dtype_macros.defines(types, self._source.taken_names)
        if tiling_key is not None:
            defines["ASCENDC_TILING_KEY"] = f"{_as_key(tiling_key)}ULL"
        # Which keys an entry tests for can depend on its dtypes, and then only the build knows.
        if tiling_key is None or not self._source.dtype_names:
            self._check_key(tiling_key, self._source.keys)  # Before a build that may fail for want of the right one.
        instance = f"{self._name}<{','.join(map(_spell, arguments))}>" if arguments else self._name
        metadata, export = self._source.build(exports.of_kernel(instance), defines, Variant(_runtime.host_variant()))
        if self._source.dtype_names:
            self._check_key(tiling_key, metadata["keys"])
        return _Instance(instance, defines, export, metadata["device_code"])

    def _instantiate(self, arguments: Sequence[Any], dtypes: Mapping[str, Any], tiling_key: int | None) -> Launcher:
        instance, defines, export, device_code = self._build(arguments, dtypes, tiling_key)
        source = self._source
        unit, address = source.unit.with_defines(defines), functools.partial(source.entry_address, instance, defines)
        built = BuiltKernel(instance, unit, source.files, export, device_code, address, tiling_key is not None)
        kernel = engines.current().load_kernel(built)
        parameters = self._source.outline["entries"][self._name]["parameters"]
        return Launcher(instance, parameters, export, kernel, self._dtype_macros(parameters, defines))

    def _dtype_macros(self, parameters: Sequence[str], defines: Mapping[str, str]) -> dict[str, DtypeMacro]:
        """By the parameter that each describes."""
        dtypes = {cxx_type: dtype for dtype, cxx_type in CXX_TYPES.items()}
        used = self._source.dtypes_by_entry.get(self._name.split("::")[-1])
        found = {}
        for macro, cxx_type in {**self._source.unit.defines, **defines}.items():
            name = macro.removeprefix("DTYPE_")
            applies = name != macro and cxx_type in dtypes and (used is None or name in used)
            if applies and (parameter := dtype_macros.parameter_of(name, parameters)):
                found[parameter] = DtypeMacro(macro, dtypes[cxx_type])
        return found

    def _check_key(self, key: int | None, keys_by_entry: Mapping[str, markers.Keys]) -> None:
        if (keys := keys_by_entry.get(self._name.split("::")[-1])) is None:
            return
        tested = f" It tests for: {', '.join(map(str, keys['tested']))}." if keys["tested"] else ""
        if key is None and not (keys["are_all"] and keys["tested"] == [0]):
            raise TypeError(f"Kernel {self._name} needs a tiling key. Pass it as .of(tiling_key=...).{tested}")
        if key is not None and keys["are_all"] and key not in keys["tested"]:
            raise ValueError(f"Kernel {self._name} has no branch for the tiling key {key}.{tested}")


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
            owners = {known: source for source in reversed(self._sources) for known in source.structs}
            own = [known for source in self._sources for known in source.outline["structs"]]
            library = [known for known in owners if self._is_library_tiling(known)]
            found = next((it for it in library if f"::{it}".endswith(f"::{name}")), None)
            if found is None or any(f"::{it}".endswith(f"::{name}") for it in own):
                found = self._find(name, "struct", own)
            source = owners[found]
            fields = self._fields_of(found, source.structs)
            export = source.layout(found, fields)
            for other in self._sources:
                if other.structs.get(found, source.structs[found]) != source.structs[found]:
                    raise LookupError(f"These sources give the struct {found} different fields. Load them separately.")
            self._struct_types[name] = StructType(found, fields, export, self.struct, self._is_library_tiling)
        return self._struct_types[name]

    def _is_library_tiling(self, name: str) -> bool:
        return any(name in it.structs and name not in it.outline["structs"] for it in self._sources)

    def _fields_of(self, name: str, structs: Mapping[str, StructOutline]) -> list[str]:
        struct = structs[name]
        if struct["obstacle"]:
            raise TypeError(
                f"{name} has {struct['obstacle']}, which cannot be set by name. Use plain fields, or pass the struct "
                "as bytes."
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
        matches = [name] if name in known else [it for it in known if it.endswith(f"::{name}")]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise LookupError(f"The {kind} name {name!r} is ambiguous. Give one of: {', '.join(matches)}.")
        files = ", ".join(source.unit.source.name for source in self._sources)
        raise LookupError(
            f"There is no {kind} named {name!r} in {files}. Its {kind}s are: {', '.join(known) or 'none'}."
        )


def _as_key(key: object) -> int:
    if not isinstance(key, numbers.Integral):
        raise TypeError(f"A tiling key is an integer, but got {describe(key)}.")
    if not 0 <= int(key) < 2**64:
        raise ValueError(f"A tiling key is from 0 to 2**64 - 1, but got {key}.")
    return int(key)


def _spell(argument: Any) -> str:
    if isinstance(argument, torch.dtype) and argument in CXX_TYPES:
        return CXX_TYPES[argument]
    if isinstance(argument, str):
        return spelling(argument)
    if isinstance(argument, numbers.Integral):
        return str(argument).lower()
    raise TypeError(f"A template argument is an integer, C++ text or a dtype that C++ has, not {describe(argument)}.")
