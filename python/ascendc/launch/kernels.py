"""What `ascendc.load` returns: the entries and structs of some sources, found by name and built on first use."""

from collections.abc import Iterable, Mapping, Sequence

from ascendc import _runtime
from ascendc.compiler.build.toolchain import Variant
from ascendc.compiler.frontend.outline import StructOutline, unqualified
from ascendc.compiler.frontend.unit import Unit
from ascendc.compiler.targets.loaded_source import LoadedSource
from ascendc.launch.entry import Entry
from ascendc.launch.values import StructType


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
