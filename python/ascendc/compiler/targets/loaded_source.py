"""One loaded source file, whose instances and struct layouts are built when they are first asked for."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ascendc._errors import BuildError
from ascendc.compiler.build import artifact, cache, toolchain
from ascendc.compiler.build.artifact import Artifact, Digests, Recipe
from ascendc.compiler.build.toolchain import Variant
from ascendc.compiler.frontend import exports
from ascendc.compiler.frontend.exports import Export
from ascendc.compiler.frontend.instance import Instance
from ascendc.compiler.frontend.outline import unqualified
from ascendc.compiler.frontend.unit import Unit
from ascendc.compiler.targets import host


class Built(NamedTuple):
    """The result of building an instance."""

    name: str  # As C++ spells it.
    export: Export
    device_code: str  # What the cuda engine compiles.
    source: "LoadedSource"  # Builds the instance's other variants.


class _Library(NamedTuple):
    metadata: host.Metadata
    exports: dict[str, Export]


class LoadedFiles:
    """Makes sure that all builds of one source see the same files, which the user may have edited since the load."""

    def __init__(self, source: Path) -> None:
        self._source = source
        self._digests: Digests = {}

    def get_or_build(self, recipe: Callable[[], Recipe], prebuilt: Path | None = None) -> Artifact:
        """`recipe` is a function because making one reads the source, which must first be known to be unchanged."""
        if changed := artifact.first_changed(self._source.parent, self._digests):
            raise self._changed_error(changed)
        built = cache.get_or_build(recipe(), prebuilt)
        if artifact.CHANGED_DURING_BUILD in built.inputs.values():
            built = cache.get_or_build(recipe(), prebuilt)
        for name, digest in built.inputs.items():
            if self._digests.get(name, digest) != digest:
                raise self._changed_error(self._source.parent / name)
        self._digests = self._digests | built.inputs  # A new dict, since another thread may be reading the old one.
        return built

    def _changed_error(self, changed: Path) -> BuildError:
        loaded = "it" if changed == self._source else self._source
        return BuildError(
            f"{changed} has changed since {loaded} was loaded, and this needs another build of the loaded text. Load "
            "it again with ascendc.load, or restart Python."
        )


class LoadedSource:
    def __init__(self, unit: Unit, variant: Variant) -> None:
        """Builds the base library, so that a mistake in the source shows at once. `variant` suits this processor."""
        self.files = LoadedFiles(unit.source)
        self._base_library = self._load(Instance(unit, variant=variant))
        self.metadata = self._base_library.metadata
        self.outline = self.metadata["outline"]
        self.structs = self.metadata["library_tilings"] | self.outline["structs"]
        self.unit = replace(unit.with_defines(self.metadata["formats"]), declared_names=self.metadata["declared_names"])
        self.base = Instance(self.unit, variant=variant)  # `dataclasses.replace` makes an entry's instance from this.

    def build(self, instance: Instance) -> Built:
        """Raises TypeError or ValueError if the instance's choices do not suit its entry."""
        entry, dtype_names = instance.entry or "", self.metadata["dtype_names"]
        is_template = self.outline["entries"][entry]["is_template"]
        if instance.template_arguments and not is_template:
            raise TypeError(f"Kernel {entry} is not a template. Launch it as {entry}[blocks](...).")
        if is_template and not instance.template_arguments:
            raise TypeError(f"Kernel {entry} is a template. Pick an instantiation, as in .of(torch.float32).")
        if missing := [name for name in dtype_names if name not in instance.dtypes]:
            raise TypeError(f"Kernel {entry} needs a dtype for each of {missing}. Pass them as .of(dtypes={{...}}).")
        # The build may fail without the right key, so the key is checked first. But the keys that an entry tests for
        # can depend on its dtypes, and then only the build knows them.
        if instance.tiling_key is None or not dtype_names:
            _check_key(entry, instance.tiling_key, self.metadata)
        library = self._library_with(instance)
        if dtype_names:
            _check_key(entry, instance.tiling_key, library.metadata)
        return Built(instance.name, library.exports[instance.name], library.metadata["device_code"], self)

    def code_address(self, instance: Instance, variant: int) -> int:
        """Answers the runtime's request for one AscendcVariant of a kernel."""
        is_checked = variant == toolchain.CHECKED_VARIANT
        wanted = replace(instance, is_checked=True) if is_checked else replace(instance, variant=Variant(variant))
        return self._library_with(wanted).exports[instance.name].code

    def layout(self, name: str, fields: Sequence[str]) -> Export:
        struct, dtype_names = exports.of_struct(name, fields), self.metadata["dtype_names"]
        if self.unit.tiling and name in self.unit.tiling.structs:
            return exports.read(cache.get_or_build(host.layout_recipe(self.unit.tiling, struct)), [struct])[struct]

        def with_dtypes(cxx_type: str) -> Export:
            return self._load(Instance(self.unit, dtypes=dict.fromkeys(dtype_names, cxx_type)), struct).exports[struct]

        # The declarations need some dtypes to compile. A second choice shows whether the layout depends on them.
        export = other = with_dtypes("float")
        if dtype_names:
            with contextlib.suppress(BuildError):
                other = with_dtypes("half")
        if other != export:
            raise TypeError(
                f"The layout of {name} depends on a DTYPE_ macro. Give its fields fixed types, or set the macro in "
                "the defines of ascendc.load."
            )
        return export

    def _library_with(self, instance: Instance) -> _Library:
        has_base_choices = replace(instance, entry=None, template_arguments=(), is_checked=False) == self.base
        if has_base_choices and instance.name in self._base_library.exports:
            if not instance.is_checked:
                return self._base_library
            if not instance.template_arguments:
                return self._checked_base_library
        return self._load(instance)

    @functools.cached_property
    def _checked_base_library(self) -> _Library:
        return self._load(replace(self.base, is_checked=True))

    def _load(self, instance: Instance, struct: str | None = None) -> _Library:
        prebuilt = instance.unit.source.with_name("prebuilt")
        built = self.files.get_or_build(lambda: host.recipe(instance, struct=struct), prebuilt)
        return _Library(built.metadata, exports.read(built, built.metadata["exports"]))


def _check_key(entry: str, key: int | None, metadata: host.Metadata) -> None:
    if (keys := metadata["keys"].get(unqualified(entry))) is None:
        return
    tested = f" It tests for: {', '.join(map(str, keys['tested']))}." if keys["tested"] else ""
    if key is None and not (keys["is_exhaustive"] and keys["tested"] == [0]):
        raise TypeError(f"Kernel {entry} needs a tiling key. Pass it as .of(tiling_key=...).{tested}")
    if key is not None and keys["is_exhaustive"] and key not in keys["tested"]:
        raise ValueError(f"Kernel {entry} has no branch for the tiling key {key}.{tested}")
