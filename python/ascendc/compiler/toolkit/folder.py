"""Makes a folder with the layout of the vendor's toolkit, and the environment that points builds at it."""

import os
import shlex
import shutil
import sys
import sysconfig
import tempfile
from importlib import metadata
from pathlib import Path

from ascendc import _paths
from ascendc._errors import BuildError
from ascendc.compiler.build import artifact, cache, toolchain
from ascendc.compiler.toolkit.driver import VENDOR_LIBRARIES

_HEADERS = (_paths.CSRC / "compat", toolchain.RUNTIME_INCLUDE)
_CMAKE = _paths.CMAKE / "toolkit"
# Where each release of the toolkit keeps ascendc.cmake. Projects try them in turn.
_KERNEL_CMAKE_DIRS = (
    "compiler/tikcpp/ascendc_kernel_cmake",
    "tools/tikcpp/ascendc_kernel_cmake",
    "ascendc_devkit/tikcpp/samples/cmake",
)


def environment() -> dict[str, str]:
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
    changes = dict.fromkeys(("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME", "ASCEND_CANN_PACKAGE_PATH"), str(root))
    for name, folders in search_paths.items():
        entries = [*map(str, folders), *filter(None, os.environ.get(name, "").split(os.pathsep))]
        changes[name] = os.pathsep.join(dict.fromkeys(entries))
    return changes


@cache.explaining_failures()
def toolkit() -> Path:
    """Makes the folder in the cache. A wheel cannot ship it, because it holds links and names this Python."""
    identity = [
        sys.executable,
        _torch_release(),
        [str(_paths.PACKAGE), str(_paths.library_dir()), *VENDOR_LIBRARIES],
        toolchain.digest_of_tree(*_HEADERS, _CMAKE, _paths.COMPAT_MODULES, Path(__file__)),
    ]
    root = cache.private_folder("toolkits") / artifact.digest_of_json(identity)
    if not root.is_dir():
        with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
            _lay_out(Path(scratch, "new"))
            try:
                Path(scratch, "new").rename(root)
            except OSError:
                if not root.is_dir():  # Otherwise another process was first.
                    raise
    return root


def _lay_out(root: Path) -> None:
    for source in _HEADERS:
        _copy_tree(source, root / "include")
    _copy_tree(_CMAKE, root / "lib64" / "cmake")
    for folder in _KERNEL_CMAKE_DIRS:
        _link(root / folder / "ascendc.cmake", root / "lib64" / "cmake" / "ascendc.cmake")
    for name in ("ascendc_runtime", *VENDOR_LIBRARIES):
        (root / "lib64" / f"lib{name}.so").symlink_to(_paths.library_dir() / "libascendc_runtime.so")

    # The modules are copied, not linked, since builds look for include/ and lib/ beside torch_npu's real path.
    _copy_tree(_paths.COMPAT_MODULES, root / "python")
    _link(root / "python" / "torch_npu" / "include", root / "include")
    _link(root / "python" / "torch_npu" / "lib", root / "lib64")
    _write_dist_info(root / "python")

    # -E, because pip's build isolation hides installed packages through PYTHONPATH.
    driver = shlex.join([sys.executable, "-E", str(_paths.PACKAGE / "cli" / "__main__.py"), "cc"])
    (root / "bin").mkdir()
    (root / "bin" / "bisheng").write_text(f'#!/bin/sh\nexec {driver} "$@"\n', encoding="utf-8")
    (root / "bin" / "bisheng").chmod(0o700)


def _write_dist_info(folder: Path) -> None:
    """Writes package metadata with the entry point that torch loads. This hides a real torch_npu's entry points."""
    version = _torch_release()
    info = folder / f"torch_npu-{version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: torch_npu\nVersion: {version}\n", encoding="utf-8")
    entry_point = "[torch.backends]\ntorch_npu = _ascendc_autoload:autoload\n"
    (info / "entry_points.txt").write_text(entry_point, encoding="utf-8")


def _torch_release() -> str:
    """Returns 0 if torch is not installed, since a pure C++ project does not need it."""
    return next((found.version.partition("+")[0] for found in metadata.distributions(name="torch")), "0")


def _copy_tree(source: Path, target: Path) -> None:
    """Does not copy permissions, since the installation may be read-only."""
    for file in source.rglob("*"):
        if file.is_file() and "__pycache__" not in file.parts:
            (target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target / file.relative_to(source))


def _link(link: Path, target: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(os.path.relpath(target, link.parent))
