"""Builds the host code of a whole project, in parallel. An op that fails does not stop the others."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ascendc._errors import BuildError
from ascendc.compiler.build import cache, parallel, source_files
from ascendc.compiler.build.artifact import Artifact, Recipe
from ascendc.compiler.frontend import includes
from ascendc.compiler.frontend.unit import Unit
from ascendc.compiler.projects import cmake_lists, definitions, host_code
from ascendc.compiler.projects.definitions import OpDefinition
from ascendc.compiler.projects.kernels import KernelSource
from ascendc.compiler.projects.layout import Layout

_ADDED_OP = re.compile(r"\bOP_ADD\s*\(\s*([A-Za-z_]\w*)", re.ASCII)


@dataclass(frozen=True)
class BuiltOp:
    definition: OpDefinition
    host_folder: Path
    host_library: Path
    kernel: KernelSource
    kernel_files: Sequence[Path]  # The kernel's source, and every header that it may include.


@dataclass
class BuiltProject:
    folder: Path
    ops: dict[str, BuiltOp] = field(default_factory=dict)
    failed_ops: dict[str, str] = field(default_factory=dict)  # The error of each.
    other_errors: list[str] = field(default_factory=list)  # Of sources that belong to no op.

    def fail(self, op: str, error: str) -> None:
        self.ops.pop(op, None)
        self.failed_ops[op] = error

    def errors(self) -> list[str]:
        names: dict[str, list[str]] = {}
        for op, error in self.failed_ops.items():
            names.setdefault(error, []).append(op)
        return [*(f"{', '.join(ops)} did not build. {error}" for error, ops in names.items()), *self.other_errors]

    def require_an_op(self) -> None:
        if not self.ops:
            nothing = f"The host code under {self.folder} defines no op. Register each OpDef with OP_ADD."
            raise BuildError("\n\n".join(self.errors()) or nothing)


def build(folder: Path, include_dirs: Sequence[Path] = (), defines: Mapping[str, str] | None = None) -> BuiltProject:
    """Kernels are only found, and are built later."""
    return _Build(Layout(folder, include_dirs), Unit(folder, defines or {}).defines).project


class _Build:
    def __init__(self, layout: Layout, defines: Mapping[str, str]) -> None:
        self._layout, self._defines, self.project = layout, defines, BuiltProject(layout.folder)
        sources = [source for group in layout.host_sources.values() for source in group]
        recipes = {
            source: host_code.object_recipe(source, layout.include_dirs_for(source), defines) for source in sources
        }
        self._objects: dict[Path, Artifact] = {}
        self._errors: dict[Path, str] = {}
        for source, result in _get_or_build_all(recipes, f"compiling the host code of {layout.folder.name}").items():
            if isinstance(result, BuildError) or result.metadata:
                self._errors[source] = str(result) if isinstance(result, BuildError) else result.metadata
            else:
                self._objects[source] = result

        # Each op_host folder gets its own library, so that independent ops may use the same names. The rare folder that
        # does not link alone takes what it needs from the others.
        libraries = _get_or_build_all({folder: self._library(folder, ()) for folder in layout.host_sources})
        borrowers = [folder for folder, result in libraries.items() if isinstance(result, BuildError)]
        libraries |= _get_or_build_all({folder: self._library(folder, sources) for folder in borrowers})
        for folder, result in libraries.items():
            self._add_ops(folder, result, has_borrowed=folder in borrowers)

    def _library(self, folder: Path, others: Iterable[Path]) -> Recipe:
        def objects_of(sources: Iterable[Path]) -> list[Path]:
            return [path for source in sources if source in self._objects and (path := self._objects[source].library)]

        own = self._layout.host_sources[folder]
        return host_code.library_recipe(
            folder, objects_of(own), objects_of(other for other in others if other not in own)
        )

    def _add_ops(self, folder: Path, linked: Artifact | BuildError, *, has_borrowed: bool) -> None:
        sources = self._layout.host_sources[folder]
        errors = {source: self._errors[source] for source in sources if source in self._errors}
        # An op that did not compile cannot be asked for its name.
        named = [
            op for source in sources if errors or has_borrowed for op in _ADDED_OP.findall(source_files.code_of(source))
        ]
        library = None if isinstance(linked, BuildError) else linked.library
        found = {
            op.name: op for op in (definitions.read(library) if library else ()) if op.name in named or not has_borrowed
        }
        reported = set[Path]()
        for name in dict.fromkeys([*found, *named]):
            own = [source for source in errors if re.search(rf"\b{name}\b", source_files.code_of(source))]
            if own or not library:
                reported.update(own or errors)
                self.project.fail(name, "\n".join(errors[source] for source in own or errors) or str(linked))
            elif name in found:  # Otherwise its OP_ADD is inside an #if.
                try:
                    self.project.ops[name] = self._with_kernel(found[name], folder, library)
                except BuildError as error:
                    self.project.fail(name, str(error))
        self.project.other_errors += (error for source, error in errors.items() if source not in reported)

    def _with_kernel(self, op: OpDefinition, folder: Path, library: Path) -> BuiltOp:
        if op.refusal:
            raise BuildError(f"It cannot run, because {op.refusal}")
        if other := self.project.ops.get(op.name):
            raise BuildError(f"It is defined in both {other.host_folder} and {folder}. Build one of the two projects.")
        if error := self.project.failed_ops.get(op.name):
            raise BuildError(error)
        source = self._layout.kernel_of(op.name, folder)
        options = cmake_lists.kernel_options(op.name, self._layout.folder, [folder, source.parent])
        include_dirs, defines = self._layout.include_dirs_for(source, options.include_dirs), options.defines
        defines |= self._defines
        files = includes.source_and_headers(source, include_dirs, defines.values())
        # The kernel is built later, and must not see another version of a header that holds its tiling struct.
        digests = {
            (host.parent / name).resolve(): digest
            for host in self._layout.host_sources[folder]
            for name, digest in (self._objects[host].inputs.items() if host in self._objects else ())
            if digest
        }
        shared = {str(path): digests[path] for path in map(Path.resolve, files) if path in digests}
        kernel = KernelSource(
            str(source), list(map(str, include_dirs)), defines, shared_headers=shared, only_for=options.only_for
        )
        return BuiltOp(op, folder, library, kernel, files)


def _get_or_build_all(
    recipes: Mapping[Path, Recipe], announcement: str | None = None
) -> dict[Path, Artifact | BuildError]:
    cached = {path: cache.find(recipe) for path, recipe in recipes.items()}
    missing = [path for path, found in cached.items() if found is None]
    built = dict(
        zip(missing, parallel.run(cache.get_or_build, [recipes[path] for path in missing], announcement), strict=True)
    )
    return {path: found or built[path] for path, found in cached.items()}
