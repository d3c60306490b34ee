"""torchair's cache: the SDK's cache with torchair's paths and its three extra rules.

Random ops are refused, a second static shape deletes the entry, and a loaded entry asserts its shapes.
"""

import dataclasses
import functools
import hashlib
import os
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from ascendc.backends import _report
from ascendc.backends._cache import entry
from ascendc.backends._cache.compiling import Miss
from ascendc.backends._cache.fingerprints import fingerprint
from ascendc.backends._cache.function import CachedFunction, Folder, folder_of_ranks
from ascendc.backends._cache.variant import BoundVariant, Variant
from ascendc.backends._options import GRAPH_SHAPING
from ascendc.backends._program import Program

from .._backend import Decompositions
from ..configs.compiler_config import CompilerConfig, options_of
from ._saved_functions import _NoGuardCompiledFunction, _NoGuardCompiledMethod  # noqa: F401
from ._saver import CacheBackend, ModelCacheSaver  # noqa: F401


@dataclasses.dataclass(frozen=True)
class CompiledModel:
    """The newest variant of an entry."""

    compiled_fx: Program | None

    @classmethod
    def load(cls, cache_bin: str | os.PathLike[str]) -> "CompiledModel":
        return cls(Variant.from_record(entry.read(Path(cache_bin))[0]).program)

    @staticmethod
    def get_cache_bin(
        func: Callable[..., Any],
        *,
        config: CompilerConfig | None = None,
        dynamic: bool | None = True,
        cache_dir: Folder = None,
        global_rank: int | None = None,
        tp_rank: int | None = None,
        pp_rank: int | None = None,
        ge_cache: bool = False,
    ) -> str:
        """Returns the path of a method's entry, without creating anything."""
        model, config = _module_of(func), CompilerConfig() if config is None else config
        shaping = [fingerprint(getattr(options_of(config), name)).partition(" #")[0] for name in GRAPH_SHAPING]
        digest = hashlib.sha256(repr((str(model), config.mode.value, shaping)).encode()).hexdigest()[:32]
        kind = "_aclgraphcache" if config.mode != "max-autotune" else "_gecache" if ge_cache else ""
        root = Path(cache_dir or os.environ.get("TORCHAIR_CACHE_HOME") or ".torchair_cache").absolute()
        folder = root / f"{type(model).__name__}_{'dynamic' if dynamic else 'static'}{kind}_{digest}"
        return str(folder / folder_of_ranks(global_rank, tp_rank, pp_rank) / func.__name__ / "compiled_module")


def _compile_method(miss: Miss) -> BoundVariant:
    if miss.mismatch.is_fixed_shape and not miss.compilations and miss.path.exists():
        raise AssertionError(
            f"{miss.mismatch.reason}. Pass the shapes that {miss.path} was compiled for, or delete it."
        )
    variant = ModelCacheSaver()(miss)
    if miss.dynamic is False and miss.compilations:
        _report.log.warning("%s was compiled again, so %s is dropped. Pass dynamic=True.", miss.name, miss.path)
        miss.path.unlink(missing_ok=True)
    return variant


def cache_compile(
    func: Callable[..., Any],
    *,
    config: CompilerConfig | None = None,
    backend: functools.partial[Any] | None = None,
    dynamic: bool | None = True,
    cache_dir: Folder = None,
    global_rank: int | None = None,
    tp_rank: int | None = None,
    pp_rank: int | None = None,
    custom_decompositions: Decompositions = None,
    ge_cache: bool = False,
) -> CachedFunction:
    """Compiles a method of a module on its first call, and keeps the outcome at `CompiledModel.get_cache_bin`."""
    _module_of(func)
    if backend is not None:
        if "compiler_config" not in getattr(backend, "keywords", ()):
            raise ValueError(f"backend must come from torchair.get_npu_backend, but got {backend!r}.")
        if config is not None and config != backend.keywords["compiler_config"]:
            raise ValueError("config in current backend is different from the config during cache generation.")
        config = backend.keywords["compiler_config"]
        custom_decompositions = {**backend.keywords.get("decompositions", {}), **(custom_decompositions or {})}
    config = CompilerConfig() if config is None else config
    ranks: dict[str, Any] = {"global_rank": global_rank, "tp_rank": tp_rank, "pp_rank": pp_rank}
    locate = functools.partial(_locate, config=config, cache_dir=cache_dir, ge_cache=ge_cache, **ranks)
    return CachedFunction(func, dynamic, options_of(config, custom_decompositions), locate, _compile_method)


def _locate(func: Callable[..., Any], dynamic: bool | None, **where: Any) -> Path:
    return Path(CompiledModel.get_cache_bin(func, dynamic=dynamic, **where))


def _module_of(func: Callable[..., Any]) -> torch.nn.Module:
    if not isinstance(func, types.MethodType) or not isinstance(func.__self__, torch.nn.Module):
        raise ValueError(
            f"torchair caches only a bound method of a torch.nn.Module, but got {func!r}. ascendc.cache_compile takes "
            "any function."
        )
    return func.__self__
