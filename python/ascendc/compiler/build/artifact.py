"""One finished build on disk: a folder with a manifest and a library. The cache and wheels share this format."""

import hashlib
import json
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ascendc.compiler.build import source_files

FORMAT = 1
_MANIFEST = "manifest.json"
CHANGED_DURING_BUILD = "changed"  # Recorded in place of a file's digest, so that the next read is a miss.

Digests = dict[str, str | None]  # Keyed by path from the recipe's base_dir. None where there is no file.


@dataclass(frozen=True)
class BuildOutput:
    library: Path | None
    inputs: Iterable[Path] = ()  # The files that the build read, and the paths where a new file would change it.
    metadata: Any = None  # JSON, kept beside the library.


@dataclass(frozen=True)
class Artifact:
    library: Path | None
    metadata: Any
    inputs: Digests


@dataclass(frozen=True)
class Recipe:
    identity: Any  # JSON of everything that decides the result, and the same on every machine.
    base_dir: Path  # Inputs are recorded relative to this, so that prebuilt code can move with its source.
    build: Callable[[Path], BuildOutput]  # Its argument is an empty scratch folder.
    announcement: str | None = None  # Shown to the user during a long build.
    needs_host_compiler: bool = True

    @property
    def key(self) -> str:
        return digest_of_json([FORMAT, self.identity])


def digest_of_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def digest_of_file(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:32]


def first_changed(base_dir: Path, inputs: Digests) -> Path | None:
    return next((base_dir / name for name, digest in inputs.items() if _digest_at(base_dir / name) != digest), None)


def read(folder: Path, recipe: Recipe) -> Artifact | None:
    """Returns None if the artifact is missing, damaged, or was built from files that have since changed."""
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        if first_changed(recipe.base_dir, manifest["inputs"]):
            return None
        library = None if manifest["library"] is None else folder / manifest["library"]
        if library is not None and digest_of_file(library) != library.stem:
            return None
        return Artifact(library, manifest["metadata"], manifest["inputs"]) if manifest["format"] == FORMAT else None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def read_or_build(folder: Path, recipe: Recipe) -> Artifact:
    """The caller must be the folder's only writer. Readers see the old artifact or the new one, never a mixture."""
    if found := read(folder, recipe):
        return found
    folder.mkdir(parents=True, exist_ok=True)
    for abandoned in folder.glob("scratch-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    # The scratch folder gets a fresh name, since the compiler of a killed build may still be writing to an old one.
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=folder, ignore_cleanup_errors=True) as scratch:
        started = time.time_ns()
        output = recipe.build(Path(scratch))
        library = None
        if output.library is not None:
            # The library is named by its content, since the dynamic loader never reopens a path that it has loaded.
            library = output.library.replace(folder / f"{digest_of_file(output.library)}.so")
        inputs = {_relative_name(path, recipe.base_dir): _digest_as_of(path, started) for path in sorted(output.inputs)}
        metadata = json.loads(json.dumps(output.metadata))  # As a later read will find it.
        manifest = {"format": FORMAT, "inputs": inputs, "library": library and library.name, "metadata": metadata}
        Path(scratch, _MANIFEST).write_text(json.dumps(manifest), encoding="ascii")
        Path(scratch, _MANIFEST).replace(folder / _MANIFEST)
    for outdated in set(folder.glob("*.so")) - {library}:
        outdated.unlink()
    return Artifact(library, metadata, inputs)


def _relative_name(path: Path, base_dir: Path) -> str:
    """Does not normalise the path, since `link/..` is not the folder that holds the link."""
    return str(path.relative_to(base_dir) if path.is_relative_to(base_dir) else path)


def _digest_at(path: Path) -> str | None:
    return digest_of_file(path) if source_files.is_readable(path) else None


def _digest_as_of(path: Path, moment: int) -> str | None:
    if (digest := _digest_at(path)) is None:
        return None
    # Unlike mtime, ctime also changes when an older file or a link is moved into place.
    changed = max(path.stat().st_ctime_ns, path.lstat().st_ctime_ns)
    return CHANGED_DURING_BUILD if moment < changed <= time.time_ns() else digest
