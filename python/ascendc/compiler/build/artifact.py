"""One finished build on disk: a folder with a manifest and a library. Caches and wheels hold the same thing."""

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
SAVED_DURING_THE_BUILD = "changed"  # In place of a digest, so that it matches nothing.

Digests = dict[str, str | None]  # By path from the recipe's home. None where there is no file.


@dataclass(frozen=True)
class BuildOutput:
    """What a build returns."""

    library: Path | None
    inputs: Iterable[Path] = ()  # Files that it read, and paths where a new file would change it.
    metadata: Any = None  # JSON, kept beside the library.


@dataclass(frozen=True)
class Artifact:
    library: Path | None
    metadata: Any
    inputs: Digests


@dataclass(frozen=True)
class Recipe:
    identity: Any  # JSON that decides the result on any machine.
    home: Path  # Inputs are recorded relative to this, so that a prebuilt artifact can move with its source.
    build: Callable[[Path], BuildOutput]  # Given an empty folder.
    announcement: str | None = None  # For a build that takes long.
    needs_host_compiler: bool = True

    @property
    def key(self) -> str:
        return digest_of_json([FORMAT, self.identity])


def digest_of_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def digest_of_file(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:32]


def first_changed(home: Path, inputs: Digests) -> Path | None:
    return next((home / name for name, digest in inputs.items() if _digest_at(home / name) != digest), None)


def read(folder: Path, recipe: Recipe) -> Artifact | None:
    """None if the artifact is missing, damaged, or was built from files that have since changed."""
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        if first_changed(recipe.home, manifest["inputs"]):
            return None
        library = None if manifest["library"] is None else folder / manifest["library"]
        if library is not None and digest_of_file(library) != library.stem:
            return None
        return Artifact(library, manifest["metadata"], manifest["inputs"]) if manifest["format"] == FORMAT else None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def build(folder: Path, recipe: Recipe) -> Artifact:
    """The caller must be the folder's only writer. Readers see the old artifact or the new one, never a mixture."""
    folder.mkdir(parents=True, exist_ok=True)
    for abandoned in folder.glob("scratch-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    # A new name, since the compiler of a killed build may still be writing to the old one.
    scratch = Path(tempfile.mkdtemp(prefix="scratch-", dir=folder))
    try:
        started = time.time_ns()
        product = recipe.build(scratch)
        library = None
        if product.library is not None:
            # Named by content, since the dynamic loader never reopens a path that it knows.
            library = product.library.replace(folder / f"{digest_of_file(product.library)}.so")
        inputs = {_name_of(path, recipe.home): _digest_as_of(path, started) for path in sorted(product.inputs)}
        manifest = {
            "format": FORMAT,
            "inputs": inputs,
            "library": library and library.name,
            "metadata": product.metadata,
        }
        (scratch / _MANIFEST).write_text(json.dumps(manifest), encoding="ascii")
        (scratch / _MANIFEST).replace(folder / _MANIFEST)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    for outdated in set(folder.glob("*.so")) - {library}:
        outdated.unlink()
    return Artifact(library, json.loads(json.dumps(product.metadata)), inputs)


def _name_of(path: Path, home: Path) -> str:
    """Keeps each `..`, since after a link it does not undo the step before it."""
    return str(path.relative_to(home) if path.is_relative_to(home) else path)


def _digest_at(path: Path) -> str | None:
    return digest_of_file(path) if source_files.is_readable(path) else None


def _digest_as_of(path: Path, moment: int) -> str | None:
    if (digest := _digest_at(path)) is None:
        return None
    # Unlike the time of modification, this one also moves when an older file or a link is put in place.
    changed = max(path.stat().st_ctime_ns, path.lstat().st_ctime_ns)
    return SAVED_DURING_THE_BUILD if moment < changed <= time.time_ns() else digest
