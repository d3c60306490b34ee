"""Lays a built project out as a vendor folder, in which a binding looks for op_api/lib/libcust_opapi.so."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ascendc._errors import BuildError
from ascendc.compiler.build import cache
from ascendc.compiler.projects import api, kernel_copy
from ascendc.compiler.projects.build import BuiltProject

LIBRARY = Path("op_api/lib/libcust_opapi.so")
_HEADERS = Path("op_api/include")
_OPS = Path("op_impl/ai_core/tbe/ascendc")  # Holds each op's host code and kernel sources.


def in_cache(project: BuiltProject) -> Path:
    """Makes a folder that refers to the project's own sources, and to the host code in the cache."""
    sources = (api.source(op.definition, str(op.host_library), op.kernel) for op in project.ops.values())
    # A binding that ignores the environment falls back on this name, and so gets the library once it is loaded.
    library = _api_library(project, sources, "libopapi.so")
    with cache.explaining_failures():
        _write_headers(project, library.parent)
        (library.parent / LIBRARY).parent.mkdir(exist_ok=True)
        with contextlib.suppress(FileExistsError):
            (library.parent / LIBRARY).symlink_to(Path("../..", library.name))
    return library.parent


def ops_in(folder: Path) -> list[str]:
    """Those that `install` has put there."""
    return sorted(path.name for path in (folder / _OPS).glob("*") if path.is_dir())


def install(project: BuiltProject, folder: Path) -> None:
    """Makes a folder that can be moved, and needs neither the sources nor the cache. Other files there stay."""
    if (folder / LIBRARY).is_file() and b"ascendc_aclnn_" not in (folder / LIBRARY).read_bytes():
        raise BuildError(f"{folder} holds ops that the vendor's toolkit built. Install into another folder.")
    (folder / _OPS).parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".installing-", dir=(folder / _OPS).parent) as scratch:
        new, sources = Path(scratch, "new"), []
        new.mkdir()
        for name, op in project.ops.items():
            shutil.copyfile(op.host_library, new / op.host_library.name)
            kernel = replace(kernel_copy.copy(op.kernel, op.kernel_files, new / name), root=str(_OPS / name))
            sources.append(api.source(op.definition, str(_OPS / op.host_library.name), kernel))
        # Each is renamed into place, since a running program may have the old library mapped.
        library = shutil.copy(_api_library(project, sources, LIBRARY.name), scratch)
        with contextlib.suppress(FileNotFoundError):
            (folder / _OPS).rename(Path(scratch, "old"))
        new.rename(folder / _OPS)
        (folder / LIBRARY).parent.mkdir(parents=True, exist_ok=True)
        Path(library).replace(folder / LIBRARY)
    for header in (folder / _HEADERS).glob("aclnn_*.h"):
        if header.read_bytes().startswith(api.GENERATED.encode()):
            header.unlink()
    _write_headers(project, folder)


def _api_library(project: BuiltProject, sources: Iterable[str], soname: str) -> Path:
    failed = (api.failed_source(name, error) for name, error in project.failed_ops.items())
    library = cache.get_or_build(api.library_recipe([*sources, *failed], soname)).library
    assert library is not None
    return library


def _write_headers(project: BuiltProject, folder: Path) -> None:
    (folder / _HEADERS).mkdir(parents=True, exist_ok=True)
    for op in project.ops.values():
        header, text = folder / _HEADERS / api.header_name(op.definition), api.header(op.definition).encode()
        if not header.is_file() or header.read_bytes() != text:  # A new date would rebuild the binding.
            header.write_bytes(text)
