"""The compile stack: `npugraph_ex`, its fusions and its disk cache. Importing this leaves the device alone."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ascendc.backends._cache.entry import readable_cache
    from ascendc.backends._cache.function import cache_compile
    from ascendc.backends._fusion.registered import register_replacement
    from ascendc.backends._report import counters

__all__ = ["cache_compile", "counters", "readable_cache", "register_replacement"]

_DEFINING_MODULES = {
    "cache_compile": "_cache.function",
    "counters": "_report",
    "readable_cache": "_cache.entry",
    "register_replacement": "_fusion.registered",
}


def __getattr__(name: str) -> Any:
    # Each name is imported on demand, because it needs a different part of torch's compiler, and those take seconds.
    if name not in _DEFINING_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_DEFINING_MODULES[name]}"), name)
