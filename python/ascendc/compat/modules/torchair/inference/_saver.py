"""torchair's two classes for compiling and saving a cache entry. Its tests patch both, to see what runs on a miss."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.fx import GraphModule

from ascendc.backends import _analysis
from ascendc.backends._cache import entry
from ascendc.backends._cache.compiling import Miss, compile_and_store
from ascendc.backends._cache.variant import BoundVariant

from . import _gears


class CacheBackend:
    def __init__(self, real_inputs: Sequence[Any]) -> None:
        self._real_inputs = real_inputs

    def fw_compiler(self, gm: GraphModule, example_inputs: Sequence[Any]) -> None:
        """Applies torchair's rules to an ATen graph that is about to be compiled."""
        if any(map(_analysis.is_random, gm.graph.nodes)):
            tensor_count = sum(isinstance(example, torch.Tensor) for example in example_inputs)
            raise RuntimeError(
                f"Cache compile does not support operator that depend on RNG, input index: {tensor_count}. Pass the "
                "random values in, or use ascendc.cache_compile."
            )
        _gears.copy_gears(self._real_inputs, example_inputs)


class ModelCacheSaver:
    def __call__(self, miss: Miss) -> BoundVariant:
        return compile_and_store(miss, lambda graph, fakes, reals: CacheBackend(reals).fw_compiler(graph, fakes))

    @classmethod
    def remove_cache(cls, cache_bin: str | os.PathLike[str]) -> None:
        """Deletes a file. Given a folder, it deletes only the cache entries in it, and the folders left empty."""
        path = Path(cache_bin)
        if path.is_symlink() or not path.is_dir():
            path.unlink(missing_ok=True)
            return
        for found in [file for file in path.rglob("*") if file.is_file() and entry.is_entry(file)]:
            found.unlink()
            with contextlib.suppress(OSError):
                for folder in found.relative_to(path).parents:
                    if (path / folder).resolve() != Path.cwd():
                        (path / folder).rmdir()
