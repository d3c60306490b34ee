"""Lets libraries that look for `torch_npu` find ours, so that none falls back to the CPU."""

import contextlib
import importlib.abc
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from ascendc import _paths
from ascendc.engines import torch_npu_origin

# These functions cache their answer, and may have been called before the device came up.
_CACHED_CHECKS = {
    "transformers.utils.import_utils": "is_torch_npu_available",
    "accelerate.utils.imports": "is_npu_available",
}


def offer_torch_npu() -> None:
    sys.meta_path.insert(0, _TorchNpuFinder())
    for module, function in _CACHED_CHECKS.items():
        with contextlib.suppress(KeyError, AttributeError):
            getattr(sys.modules[module], function).cache_clear()


class _TorchNpuFinder(importlib.abc.MetaPathFinder):
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "torch_npu":
            return None
        # Prefer the copy that `ascendc run` puts on the path, because builds look for headers beside it.
        if torch_npu_origin.is_from_sdk(on_path := PathFinder.find_spec(name)):
            return on_path
        return PathFinder.find_spec(name, [str(_paths.COMPAT_MODULES)])
