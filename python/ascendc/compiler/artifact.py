"""One finished build on disk: a folder with a manifest and a library. Caches and wheels hold the same thing."""

import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FORMAT = 1
_MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Product:
    """What a build returns."""

    library: Path | None
    inputs: Iterable[Path] = ()  # Files that it read, apart from those that its key already covers.
    facts: Any = None  # JSON, kept beside the library.


@dataclass(frozen=True)
class Artifact:
    library: Path | None
    facts: Any


@dataclass(frozen=True)
class Recipe:
    identity: Any  # JSON that decides the result on any machine.
    home: Path  # Inputs are recorded relative to this, so that a prebuilt artifact can move with its source.
    build: Callable[[Path], Product]  # Given an empty folder.
    announcement: str | None = None  # For a build that takes long.
    needs_host_compiler: bool = True

    @property
    def key(self) -> str:
        return digest_of_json([FORMAT, self.identity])


def digest_of_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def digest_of_file(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:32]


def read(folder: Path, recipe: Recipe) -> Artifact | None:
    """None if the artifact is missing, damaged, or was built from files that have since changed."""
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        if any(digest_of_file(recipe.home / name) != digest for name, digest in manifest["inputs"].items()):
            return None
        library = None if manifest["library"] is None else folder / manifest["library"]
        if library is not None and digest_of_file(library) != library.stem:
            return None
        return Artifact(library, manifest["facts"]) if manifest["format"] == FORMAT else None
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
        manifest = {
            "format": FORMAT,
            "inputs": {os.path.relpath(path, recipe.home): _digest_as_of(path, started) for path in product.inputs},
            "library": library and library.name,
            "facts": product.facts,
        }
        (scratch / _MANIFEST).write_text(json.dumps(manifest), encoding="ascii")
        (scratch / _MANIFEST).replace(folder / _MANIFEST)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    for outdated in set(folder.glob("*.so")) - {library}:
        outdated.unlink()
    return Artifact(library, json.loads(json.dumps(product.facts)))


def _digest_as_of(path: Path, moment: int) -> str:
    """A file saved during the build gets a digest that matches nothing."""
    digest = digest_of_file(path)
    return "changed" if moment < path.stat().st_mtime_ns <= time.time_ns() else digest
