"""The environment variables that point builds and programs at the toolkit folder."""

import contextlib
import os
import sys
import sysconfig
from pathlib import Path

import platformdirs

from ascendc._errors import BuildError
from ascendc.compiler.build import artifact, cache
from ascendc.compiler.toolkit.folder import toolkit

_NAMES_OF_THE_TOOLKIT = ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME", "ASCEND_CANN_PACKAGE_PATH", "ASCEND_AICPU_PATH")


def variables() -> dict[str, str]:
    """Returns the variables to change, with their new values."""
    root = toolkit()
    # The loader also splits its list at a semicolon, as CMake does.
    if separators := sorted({os.pathsep, ";"}.intersection(str(root))):
        raise BuildError(
            f"The cache's path {cache.root()} holds {separators[0]!r}, which cannot be part of a folder in a search "
            "path. Set ASCENDC_CACHE to a folder without it."
        )
    search_paths: dict[str, list[Path | str]] = {
        # This Python's scripts are added so that `python` has the SDK even where no venv is active.
        "PATH": [root / "bin", sysconfig.get_path("scripts")],
        "PYTHONPATH": [root / "python"],
        "LD_LIBRARY_PATH": [root / "lib64"],
        "CMAKE_PREFIX_PATH": [root, root / "lib64" / "cmake"],
    }
    changes = dict.fromkeys(_NAMES_OF_THE_TOOLKIT, str(root))
    changes["ASCEND_OPP_PATH"] = str(opp_folder())
    changes["CMAKE_TOOLCHAIN_FILE"] = _cmake_toolchain(root)
    for name, folders in search_paths.items():
        entries = [*map(str, folders), *filter(None, os.environ.get(name, "").split(os.pathsep))]
        changes[name] = os.pathsep.join(dict.fromkeys(entries))
    return changes


def _cmake_toolchain(root: Path) -> str:
    """The user's own toolchain file stays."""
    ours, chosen = root / "lib64" / "cmake" / "ascendc-toolchain.cmake", os.environ.get("CMAKE_TOOLCHAIN_FILE")
    return chosen if chosen and Path(chosen).name != ours.name else str(ours)


def opp_folder() -> Path:
    """Where operator packages are installed, under vendors/. It is not in the cache, which is safe to delete."""
    chosen = os.environ.get("ASCEND_OPP_PATH")
    # Only a real toolkit has built-in/. The packages there are built for a card, and ours must not replace them.
    if chosen and not os.path.isdir(Path(chosen, "built-in")):  # noqa: PTH112 (Path.is_dir can raise.)
        return Path(chosen)
    folder = platformdirs.user_data_path("ascendc") / "opp" / artifact.digest_of_json(sys.prefix)
    with contextlib.suppress(OSError):  # With a read-only home, only installing a package has to fail.
        (folder / "vendors").mkdir(parents=True, exist_ok=True)
    return folder
