"""Write AscendC operators for PyTorch, run them on the `npu` device and capture them into graphs, with no card.

Importing this package changes nothing. Declaring an op or loading a kernel brings the device up.
"""

import importlib
from typing import TYPE_CHECKING, Any

from ascendc._errors import AccuracyWarning, BuildError, CheckWarning, GraphError, KernelError

if TYPE_CHECKING:
    from ascendc import backends, compat, config, npu, testing
    from ascendc.backends import cache_compile
    from ascendc.library import check, load, load_project, matmul_tiling, op, platform, workspace

__all__ = [
    "AccuracyWarning",
    "BuildError",
    "CheckWarning",
    "GraphError",
    "KernelError",
    "backends",
    "cache_compile",
    "check",
    "compat",
    "config",
    "load",
    "load_project",
    "matmul_tiling",
    "npu",
    "op",
    "platform",
    "testing",
    "workspace",
]


def __getattr__(name: str) -> Any:
    # These are imported on first use, because the build imports this package where torch is not installed.
    if name in ("backends", "compat", "config", "npu", "testing"):
        return importlib.import_module(f"ascendc.{name}")
    if name in __all__:
        package = "ascendc.backends" if name == "cache_compile" else "ascendc.library"
        globals()[name] = getattr(importlib.import_module(package), name)
        return globals()[name]
    raise AttributeError(f"module 'ascendc' has no attribute {name!r}")
