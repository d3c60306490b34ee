"""Finds a project's host sources and kernels, and the folders that hold their headers."""

import functools
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from ascendc._errors import BuildError
from ascendc.compiler.build import toolchain
from ascendc.compiler.frontend import includes

_SOURCE_SUFFIXES = (".cpp", ".cc", ".cxx")
# Later chips' code, hand-written aclnn functions, unit tests and build products.
_NOT_THE_PROJECTS = re.compile(r"arch3[5-9]|op_api|tests?|build(_out)?|site-packages|node_modules|__pycache__|\..*")
_MARKS_THE_TOP = (".git", "setup.py", "pyproject.toml", "CMakePresets.json")
_WORD_START = re.compile(r"(?<=[^A-Z_])(?=[A-Z])|(?<=[^_])(?=[A-Z][a-z])")


def snake_case(op: str) -> str:
    """The name of an op's kernel file and entry: `bev_pool_v3` for BEVPoolV3."""
    return _WORD_START.sub("_", op).lower()


def camel_case(name: str) -> str:
    """The type of the op with that Python name. `snake_case` does not always give the name back, as for relu_6."""
    return "".join(word[:1].upper() + word[1:] for word in name.split("_"))


class Layout:
    def __init__(self, folder: Path, include_dirs: Sequence[Path] = ()) -> None:
        if not folder.is_dir():
            raise FileNotFoundError(f"{folder} is not a folder. Name the one that holds op_host/ and op_kernel/.")
        self.folder, self._include_dirs = folder, include_dirs
        self.host_sources: dict[Path, list[Path]] = {}  # By their op_host folder.
        self._kernels: dict[str, list[Path]] = {}
        for file in _files_under(folder):
            parts = file.relative_to(folder).parts
            if "op_host" in parts and file.suffix in _SOURCE_SUFFIXES and not file.name.startswith("aclnn_"):
                self.host_sources.setdefault(folder.joinpath(*parts[: parts.index("op_host") + 1]), []).append(file)
            elif "op_kernel" in parts and file.suffix in (*_SOURCE_SUFFIXES, ".asc"):
                self._kernels.setdefault(file.stem, []).append(file)
        if not self.host_sources:
            raise BuildError(
                f"There is no op_host/ folder with C++ sources under {folder}. Name the folder that holds op_host/ and "
                "op_kernel/, or any folder above it."
            )

    def kernel_of(self, op: str, host_folder: Path) -> Path:
        if candidates := self._kernels.get(snake_case(op)):
            return _nearest(candidates, host_folder)
        raise BuildError(
            f"No op_kernel/ folder under {self.folder} has its kernel. Name that file {snake_case(op)}.cpp."
        )

    def include_dirs_for(self, source: Path, known: Sequence[Path] = ()) -> list[Path]:
        """Projects list their include folders in CMake, which is not run. So each missing header is looked for."""
        folders = list(dict.fromkeys([*self._include_dirs, source.parent, *known]))
        while True:
            places, included, _ = includes.search([source], folders)
            present = [str(place) for place in places if os.path.isfile(place)]  # noqa: PTH113, as a name may be too long.
            missing = (
                name for name in sorted(included) if not any(path.endswith(f"/{Path(name)}") for path in present)
            )
            found = (self._folder_holding(name, source) for name in missing if not _is_supplied(name))
            if (more := next((folder for folder in found if folder and folder not in folders), None)) is None:
                return folders
            folders.append(more)

    def _folder_holding(self, name: str, source: Path) -> Path | None:
        parts = Path(name).parts
        matches = [file for file in self._headers.get(Path(name).name, ()) if file.parts[-len(parts) :] == parts]
        # An op's two halves often have headers of one name.
        half = "op_kernel" if "op_kernel" in source.parts else "op_host"
        matches.sort(key=lambda file: half not in file.parts)
        return _nearest(matches, source).parents[len(parts) - 1] if matches else None

    @functools.cached_property
    def _headers(self) -> dict[str, list[Path]]:
        """Covers the repository around the folder, since one op's folder does not hold the headers that ops share."""
        above = (
            folder
            for folder in (self.folder, *self.folder.parents)
            if folder not in (Path.home(), *Path.home().parents)
        )
        top = next(
            (folder for folder in above if any((folder / name).exists() for name in _MARKS_THE_TOP)), self.folder
        )
        by_name: dict[str, list[Path]] = {}
        for file in dict.fromkeys([*_files_under(self.folder), *_files_under(top)]):
            by_name.setdefault(file.name, []).append(file)
        return by_name


def _files_under(folder: Path) -> Iterator[Path]:
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        is_installed = Path(parent).name == "op_impl" and "ai_core" in folders  # It holds copies of the kernels.
        is_skipped = os.path.realpath(parent) in seen or "pyvenv.cfg" in files or is_installed
        seen.add(os.path.realpath(parent))
        folders[:] = [] if is_skipped else sorted(name for name in folders if not _NOT_THE_PROJECTS.fullmatch(name))
        yield from () if is_skipped else (Path(parent, name) for name in sorted(files))


def _nearest(candidates: Sequence[Path], place: Path) -> Path:
    return max(candidates, key=lambda candidate: len(Path(os.path.commonpath([candidate, place])).parts))


@functools.cache
def _is_supplied(name: str) -> bool:
    return any(os.path.isfile(folder / name) for folder in (*toolchain.LANGUAGE_INCLUDES, *_system_folders()))  # noqa: PTH113


@functools.cache
def _system_folders() -> list[Path]:
    with tempfile.TemporaryDirectory(prefix="ascendc-") as scratch:
        return toolchain.system_folders(Path(scratch))
