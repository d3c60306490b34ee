"""`ascendc.load`, which builds AscendC sources and returns their kernels."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch

from ascendc import _startup, engines
from ascendc.compiler.frontend.tiling import host_tiling
from ascendc.compiler.frontend.unit import Unit
from ascendc.compiler.targets.extension import holds_host_code
from ascendc.launch.extension import load_extension
from ascendc.launch.kernels import Kernels
from ascendc.launch.values import CXX_TYPES

StrPath = str | os.PathLike[str]


def load(
    sources: StrPath | Iterable[StrPath],
    *more_sources: StrPath,
    defines: Mapping[str, object] | None = None,
    include_dirs: Iterable[StrPath] = (),
    tiling: StrPath | Iterable[StrPath] | None = None,
) -> Any:
    """Builds AscendC sources, or finds them already built, and returns their kernels.

    `tiling` is the header, or headers, in which an operator project's host code defines its tiling data.

    If a source holds `PYBIND11_MODULE` or `TORCH_LIBRARY`, they are built against torch instead, and the result is
    the imported extension. Raises `BuildError` with the compiler's diagnostics.
    """
    paths = [path.resolve() for path in (*_as_paths(sources), *map(Path, more_sources))]
    headers = [path.resolve() for path in _as_paths(() if tiling is None else tiling)]
    if not paths:
        raise ValueError("ascendc.load needs at least one source file.")
    for path in (*paths, *headers):
        if not path.is_file():
            raise FileNotFoundError(f"{path} is not a file. To find one beside a script, use Path(__file__).with_name.")
    folders, macros = include_folders(include_dirs), macro_texts(defines)

    _startup.bring_up()
    structs = host_tiling.read(headers, macros, folders) if headers else None
    units = [Unit(path, macros, folders, structs) for path in paths]
    if not any(map(holds_host_code, paths)):
        return Kernels(units)
    if not engines.current().owns_device:
        raise NotImplementedError("On the ascend engine, ascendc.load builds only kernels. Use bisheng for host code.")
    return load_extension(units)


def include_folders(include_dirs: StrPath | Iterable[StrPath]) -> tuple[Path, ...]:
    folders = tuple(folder.resolve() for folder in _as_paths(include_dirs))
    for folder in folders:
        if not folder.is_dir():
            raise FileNotFoundError(f"{folder}, in include_dirs, is not a folder.")
    return folders


def macro_texts(defines: Mapping[str, object] | None) -> dict[str, str]:
    return {name: _macro_text(value) for name, value in (defines or {}).items()}


def _as_paths(paths: StrPath | Iterable[StrPath]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def _macro_text(value: object) -> str:
    if isinstance(value, torch.dtype) and value in CXX_TYPES:
        return CXX_TYPES[value]
    return "1" if value is None else str(int(value) if isinstance(value, bool) else value)
