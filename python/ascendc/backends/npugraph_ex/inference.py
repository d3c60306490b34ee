"""`cache_compile` with the arguments that torch_npu gives it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ascendc.backends._cache import function as _cached
from ascendc.backends._cache.entry import readable_cache
from ascendc.compiler.build import cache

__all__ = ["cache_compile", "readable_cache"]


def cache_compile(
    func: Callable[..., Any],
    *,
    dynamic: bool | None = True,
    cache_dir: _cached.Folder = None,
    global_rank: int | None = None,
    tp_rank: int | None = None,
    pp_rank: int | None = None,
    options: Mapping[str, Any] | None = None,
) -> _cached.CachedFunction:
    """`ascendc.cache_compile`, with a folder for each rank that is named."""
    folder = Path(cache.compiled_folder() if cache_dir is None else cache_dir)
    folder /= _cached.folder_of_ranks(global_rank, tp_rank, pp_rank)
    return _cached.cache_compile(func, dynamic=dynamic, cache_dir=folder, options=options)
