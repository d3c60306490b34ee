"""The user's build cache."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from ascendc._errors import BuildError
from ascendc.compiler import artifact, toolchain
from ascendc.compiler.artifact import Artifact, Recipe


def root() -> Path:
    if chosen := os.environ.get("ASCENDC_CACHE"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("ascendc")


def obtain(recipe: Recipe, prebuilt: Path | None = None) -> Artifact:
    """The recipe's artifact from `prebuilt`, from the cache, or newly built into the cache."""
    if prebuilt is not None and (found := artifact.read(prebuilt / recipe.key, recipe)):
        return found
    # Built code names its source files in its messages, so where they are is part of the key.
    key = artifact.digest_of_json([recipe.key, str(recipe.home), toolchain.compiler_identity()])
    try:
        folder = _private_folder() / key
        return artifact.read(folder, recipe) or _build_once(folder, recipe)
    except OSError as error:
        raise BuildError(
            f"Cannot build in the cache at {root()}: {error}. Free some space there, or set ASCENDC_CACHE to a folder "
            "that you can write to."
        ) from error


def _private_folder() -> Path:
    folder = root() / f"builds-v{artifact.FORMAT}"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid != os.getuid() or status.st_mode & 0o022:
        raise BuildError(
            f"Another user owns {folder} or can write to it, and its code would run in this process. Set ASCENDC_CACHE "
            "to a folder of your own, or run `chmod 700` on it."
        )
    return folder


def _build_once(folder: Path, recipe: Recipe) -> Artifact:
    import filelock  # Slow to import, and only a miss needs it.

    with _progress(recipe.announcement), filelock.FileLock(folder.with_suffix(".lock")):
        return artifact.read(folder, recipe) or artifact.build(folder, recipe)


@contextlib.contextmanager
def _progress(announcement: str | None) -> Iterator[None]:
    if announcement is None:
        yield
    elif not sys.stderr.isatty():
        print(f"ascendc: {announcement}", file=sys.stderr, flush=True)
        yield
    else:
        from rich.console import Console
        from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

        columns = SpinnerColumn(), TextColumn("ascendc: {task.description}", markup=False), TimeElapsedColumn()
        with Progress(*columns, console=Console(stderr=True), redirect_stdout=False, transient=True) as progress:
            progress.add_task(announcement, total=None)
            yield
