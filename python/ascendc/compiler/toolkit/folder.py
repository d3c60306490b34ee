"""Makes a folder with the layout of the vendor's toolkit."""

import os
import platform
import shutil
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from ascendc import _paths
from ascendc.compiler.build import artifact, cache, toolchain
from ascendc.compiler.toolkit import libraries, programs

_HEADERS = (_paths.CSRC / "compat", toolchain.RUNTIME_INCLUDE)
_CMAKE = _paths.CMAKE / "toolkit"
# Where each release of the toolkit keeps ascendc.cmake. Projects try them in turn.
_KERNEL_CMAKE_DIRS = (
    "compiler/tikcpp/ascendc_kernel_cmake",
    "tools/tikcpp/ascendc_kernel_cmake",
    "ascendc_devkit/tikcpp/samples/cmake",
)
_ARCHITECTURE = f"{platform.machine()}-linux"
# The other names under which builds look for a file or a folder.
_LINKS = {
    **{f"{folder}/ascendc.cmake": "lib64/cmake/ascendc.cmake" for folder in _KERNEL_CMAKE_DIRS},
    **{f"{part}/{name}": name for part in (_ARCHITECTURE, "runtime", "acllib") for name in ("include", "lib64")},
    f"{_ARCHITECTURE}/bin": "bin",
    f"{_ARCHITECTURE}/ccec_compiler": "compiler/ccec_compiler",
    "python/torch_npu/include": "include",
    "python/torch_npu/lib": "lib64",
}
# Builds compare this with the release that they need, and copy it into their packages.
_RELEASE = "8.5.0"


@cache.explaining_failures()
def toolkit() -> Path:
    """Makes the folder in the cache. A wheel cannot ship it, because it holds links and names this Python."""
    identity = [
        sys.executable,
        _torch_release(),
        [str(_paths.PACKAGE), str(_paths.library_dir()), str(libraries.torch_library_dir())],
        toolchain.digest_of_tree(*_HEADERS, _CMAKE, _paths.COMPAT_MODULES, Path(__file__).parent),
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
    # The modules are copied, not linked, since builds look for include/ and lib/ beside torch_npu's real path.
    _copy_tree(_paths.COMPAT_MODULES, root / "python")
    _write_dist_info(root / "python")
    libraries.write(root / "lib64")
    programs.write(root)
    for link, target in _LINKS.items():
        _link(root / link, root / target)
    # For ascendc-toolchain.cmake. Naming include/ itself with -isystem would cancel a project's own -I of it.
    for entry in (root / "include").iterdir():
        _link(root / "fallback_include" / entry.name, entry)
    (root / "compiler" / "version.info").write_text(f"Version={_RELEASE}\n", encoding="utf-8")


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
