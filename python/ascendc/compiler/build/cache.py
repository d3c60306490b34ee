"""The user's build cache: finding, building, locking and evicting its entries."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from ascendc._errors import BuildError
from ascendc._progress import progress
from ascendc.compiler.build import artifact, toolchain
from ascendc.compiler.build.artifact import Artifact, Recipe


def root() -> Path:
    if chosen := os.environ.get("ASCENDC_CACHE"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("ascendc")


@contextlib.contextmanager
def explaining_failures() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BuildError(
            f"Cannot build in the cache at {root()}: {error}. Free some space there, or set ASCENDC_CACHE to a folder "
            "that you can write to."
        ) from error


@explaining_failures()
def get_or_build(recipe: Recipe, prebuilt: Path | None = None) -> Artifact:
    """Returns the recipe's artifact from `prebuilt`, from the cache, or newly built into the cache."""
    if found := find(recipe, prebuilt):
        return found
    folder = _folder_of(recipe)
    with progress(recipe.announcement), _lock(folder):
        built = artifact.read_or_build(folder, recipe)
    trim(keep=folder)
    return built


@explaining_failures()
def find(recipe: Recipe, prebuilt: Path | None = None) -> Artifact | None:
    if prebuilt is not None and (found := artifact.read(prebuilt / recipe.key, recipe)):
        return found
    folder = _folder_of(recipe)
    with contextlib.suppress(OSError):  # A read-only cache still serves what it has.
        os.utime(folder)
    return artifact.read(folder, recipe)


def _folder_of(recipe: Recipe) -> Path:
    # Built code names its source files in its messages, so their folder is part of the key.
    compiler = toolchain.compiler_identity() if recipe.needs_host_compiler else None
    key = artifact.digest_of_json([recipe.key, str(recipe.base_dir), compiler])
    return private_folder("builds") / key


def limit_in_bytes() -> int:
    megabytes = os.environ.get("ASCENDC_CACHE_MB") or "1024"
    if not megabytes.isdecimal():
        raise BuildError(f"ASCENDC_CACHE_MB={megabytes} is not a number of megabytes. Set it to one, such as 1024.")
    return int(megabytes) << 20


def compiled_folder() -> Path:
    """Where `cache_compile` keeps its entries by default. Ranks have subfolders."""
    return root() / "compiled"


def entries() -> dict[Path, int]:
    """Maps each build's folder and each `cache_compile` file to its size in bytes, least recently used first."""
    found, compiled = [], compiled_folder()
    for path in (*private_folder("builds").iterdir(), *compiled.glob("*.zip"), *compiled.glob("*_rank[0-9]*/*.zip")):
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):  # Another process may be trimming too.
            size = sum(file.lstat().st_size for file in (path.rglob("*") if path.is_dir() else [path]))
            found.append((path.stat().st_mtime_ns, path, size))
    return {path: size for _, path, size in sorted(found)}


def private_folder(kind: str) -> Path:
    folder = root() / f"{kind}-v{artifact.FORMAT}"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid != os.getuid() or status.st_mode & 0o022:
        raise BuildError(
            f"Another user owns {folder} or can write to it, and its code would run in this process. Set ASCENDC_CACHE "
            "to a folder of your own, or run `chmod 700` on it."
        )
    return folder


def _lock(folder: Path, timeout: float = -1) -> contextlib.AbstractContextManager[object]:
    """Builds share 256 lock files, which therefore never have to be deleted."""
    import filelock  # It is slow to import, and only a miss needs it.

    return filelock.FileLock(private_folder("locks") / folder.name[:2], timeout=timeout)


def trim(keep: Path) -> None:
    sizes = entries()
    excess = sum(sizes.values()) - limit_in_bytes()
    for path, size in sizes.items():
        if excess <= 0 or path == keep:
            continue
        if path.is_file():
            path.unlink(missing_ok=True)
            excess -= size
        else:
            with contextlib.suppress(TimeoutError), _lock(path, timeout=0):
                shutil.rmtree(path, ignore_errors=True)
                excess -= size
