"""Lets libraries that look for `torch_npu` find ours, so that none falls back to the CPU while the device is up."""

import contextlib
import importlib.abc
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from ascendc import _paths
from ascendc.engines import selection

# These remember their answer, and may have been asked before the device came up.
_CACHED_PROBES = {
    "transformers.utils.import_utils": "is_torch_npu_available",
    "accelerate.utils.imports": "is_npu_available",
}


def offer_torch_npu() -> None:
    sys.meta_path.insert(0, _Finder())
    for module, probe in _CACHED_PROBES.items():
        with contextlib.suppress(KeyError, AttributeError):
            getattr(sys.modules[module], probe).cache_clear()


class _Finder(importlib.abc.MetaPathFinder):
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "torch_npu":
            return None
        # The copy that `ascendc run` supplies has headers beside it, which builds look for.
        on_path = PathFinder.find_spec(name)
        return on_path if selection.is_ours(on_path) else PathFinder.find_spec(name, [str(_paths.COMPAT_MODULES)])
