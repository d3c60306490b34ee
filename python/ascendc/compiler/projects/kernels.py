"""Builds one instance of an op's kernel, for a combination of dtypes and a tiling key."""

import filecmp
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from ascendc._errors import BuildError
from ascendc.compiler.build import artifact, toolchain
from ascendc.compiler.build.toolchain import Variant
from ascendc.compiler.frontend import dtype_macros
from ascendc.compiler.frontend.outline import unqualified
from ascendc.compiler.frontend.tiling.binding import HostTiling
from ascendc.compiler.frontend.unit import Unit
from ascendc.compiler.projects import chip_families
from ascendc.compiler.projects.definitions import OpDefinition, TilingStruct
from ascendc.compiler.projects.layout import snake_case
from ascendc.compiler.targets.loaded_source import Built, LoadedSource


class NoBranchError(BuildError):
    """The tiling function picked a key for which the kernel has no code."""


@dataclass(frozen=True)
class KernelSource:
    """Where an op's kernel is, and how to build it. An op's aclnn functions carry this, as JSON."""

    source: str  # This and the include folders are absolute, or relative to `root`.
    include_dirs: Sequence[str] = ()
    defines: Mapping[str, str] = field(default_factory=dict)
    root: str = "."  # Relative to the vendor folder.
    original_root: str | None = None  # What `root` is a copy of.
    shared_headers: Mapping[str, str | None] = field(default_factory=dict)  # As the host code was built with them.
    only_for: str | None = None  # The family of chips whose options these are, if the other's differ.
    described_in: str | None = None  # A file in the vendor folder that replaces all of the above. `opc` writes it.

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def unit(self, vendor_folder: Path) -> Unit:
        if self.described_in:
            if not (description := vendor_folder / self.described_in).is_file():
                raise BuildError(
                    f"Its package has no {description}. Build the project's kernels too, with ENABLE_BINARY_PACKAGE on."
                )
            return KernelSource(**json.loads(description.read_bytes())).unit(description.parent)
        if self.only_for and self.only_for != (family := chip_families.current()):
            raise BuildError(
                f"Its package has the compile options for {self.only_for}, and those for {family} differ. Build the "
                "project again, with the ASCENDC_SOC that it runs with."
            )
        root = vendor_folder / self.root
        if self.original_root:
            # The originals are used while they are the same, so that errors and reports name the files that users edit.
            copies = [file.relative_to(root) for file in root.rglob("*") if file.is_file()]
            if filecmp.cmpfiles(root, self.original_root, copies, shallow=False)[1:] == ([], []):
                root = Path(self.original_root)
        if changed := artifact.first_changed(root, dict(self.shared_headers)):
            raise BuildError(
                f"{changed} has changed since the op's host code was built with it. Load the project again."
            )
        if not (root / self.source).is_file():
            raise BuildError(f"The kernel {root / self.source} is missing. Build or load its project again.")
        return Unit(root / self.source, self.defines, [root / folder for folder in self.include_dirs])


class OpKernel:
    """An op's kernel, for one combination of dtypes."""

    def __init__(self, op: OpDefinition, unit: Unit, combination: int, variant: Variant) -> None:
        unit = replace(unit.with_defines(_dtype_macros(op, combination)), tiling=_host_tiling(op))
        self._op, self._source = op, LoadedSource(unit, variant)
        entries, name = self._source.outline["entries"], snake_case(op.name)
        self._entry = next((entry for entry in entries if unqualified(entry) == name), "")
        if not self._entry or entries[self._entry]["is_template"]:
            raise BuildError(
                f"{unit.source} must define the entry of {op.name}: a __global__ function named {name}, which is not a "
                f"template. Its entries are: {', '.join(entries) or 'none'}."
            )
        if unknown := self._source.metadata["dtype_names"]:
            known = ", ".join(macro for macro in unit.defines if macro.startswith("DTYPE_"))
            raise BuildError(
                f"{unit.source} uses DTYPE_{unknown[0]}, but {op.name} has no such tensor. It has: {known}."
            )
        self._keys = self._source.metadata["keys"].get(name)

    @property
    def tested_keys(self) -> list[int]:
        """The keys that are known to have code."""
        return [key for key in self._keys["tested"] if isinstance(key, int)] if self._keys else [0]

    def build(self, key: int, *, is_checked: bool = False) -> Built:
        if self._keys and self._keys["is_exhaustive"] and key not in self._keys["tested"]:
            raise NoBranchError(
                f"it picked the tiling key {key}, for which {self._source.unit.source} has no branch. The kernel tests "
                f"for: {', '.join(map(str, self._keys['tested']))}."
            )
        # One build serves every key of a kernel that tests none.
        instance = replace(
            self._source.base, entry=self._entry, tiling_key=key if self._keys else None, is_checked=is_checked
        )
        built = self._source.build(instance)
        names = [*(tensor.name for tensor in (*self._op.inputs, *self._op.outputs)), "workspace", "tiling"]
        if [kind.kind for _, kind in built.export.members] != ["*"] * len(names):
            raise BuildError(
                f"{self._source.unit.source}: the entry of {self._op.name} must take {len(names)} GM_ADDR parameters "
                f"({', '.join(names)}), as its OpDef says. It takes "
                f"({', '.join(self._source.outline['entries'][self._entry]['parameters'])})."
            )
        return built


def build_for_runtime(op: OpDefinition, unit: Unit, combination: int, key: int, variant: int, best: Variant) -> Built:
    """`variant` is one of the runtime's, and `best` is this processor's."""
    is_checked = variant == toolchain.CHECKED_VARIANT
    return OpKernel(op, unit, combination, best if is_checked else Variant(variant)).build(key, is_checked=is_checked)


def _dtype_macros(op: OpDefinition, combination: int) -> dict[str, str]:
    names = [tensor.name for tensor in op.inputs]
    names += (f"{tensor.name}_REF" if op.is_in_place(tensor) else tensor.name for tensor in op.outputs)
    codes = (tensor.dtypes[combination] for tensor in (*op.inputs, *op.outputs))
    return dtype_macros.of_operator({name.upper(): code for name, code in zip(names, codes, strict=True)})


def _host_tiling(op: OpDefinition) -> HostTiling:
    """Declares the op's tiling structs for its kernel, with the layout that they have in the host code."""
    structs = {struct.name: struct for _, registered in op.tilings for struct in _with_nested_first(registered)}
    lines = ["#include <ascendc/tilings.h>"]
    for name, size, fields in structs.values():
        members = (
            f"{each.type.removeprefix('optiling::')} {each.name}{f'[{each.length}]' * bool(each.length)};"
            for each in fields
        )
        lines.append(f"struct {name} {{ {' '.join(members)} }};")
        lines.append(f'static_assert(sizeof({name}) == {size}, "The host code lays {name} out differently.");')
    registrations = tuple((key, struct.name) for key, struct in op.tilings)
    return HostTiling("\n".join([*lines, ""]), registrations, tuple(structs), tuple(name for _, name in registrations))


def _with_nested_first(struct: TilingStruct) -> Iterator[TilingStruct]:
    for member in struct.fields:
        if member.nested:
            yield from _with_nested_first(member.nested)
    yield struct
