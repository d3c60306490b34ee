"""torchair's cache: the SDK's own, with upstream's paths and its three quirks.

Random ops are refused, a second static shape drops the entry, and a loaded entry asserts its shapes.
"""

import contextlib
import dataclasses
import functools
import hashlib
import os
import types
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.fx import GraphModule

from ascendc.backends import _analysis, _report
from ascendc.backends._cache import compiling, entry
from ascendc.backends._cache.fingerprints import portable
from ascendc.backends._cache.function import CachedFunction, Folder, folder_of_ranks
from ascendc.backends._cache.guards import Mismatch, Scope
from ascendc.backends._cache.variant import BoundVariant, Variant
from ascendc.backends._options import GRAPH_SHAPING
from ascendc.backends._program import Program

from .._backend import Decompositions
from ..configs.compiler_config import CompilerConfig, options_of
from . import _gears


class CacheBackend(compiling.CacheBackend):
    def fw_compiler(self, gm: GraphModule, example_inputs: Sequence[Any]) -> Program:
        if _analysis.is_random(gm):
            tensor_count = sum(isinstance(it, torch.Tensor) for it in example_inputs)
            raise RuntimeError(
                f"Cache compile does not support operator that depend on RNG, input index: {tensor_count}. Pass the "
                "random values in, or use ascendc.cache_compile."
            )
        _gears.pass_on(self.real_inputs, example_inputs)
        return super().fw_compiler(gm, example_inputs)


class ModelCacheSaver(compiling.Saver):
    backend_type = CacheBackend

    @classmethod
    def remove_cache(cls, cache_bin: str | os.PathLike[str]) -> None:
        """Deletes that file. Of a folder, it deletes only the entries, and the folders that this leaves empty."""
        path = Path(cache_bin)
        if path.is_symlink() or not path.is_dir():
            path.unlink(missing_ok=True)
            return
        for found in [it for it in path.rglob("*") if it.is_file() and entry.is_entry(it)]:
            found.unlink()
            with contextlib.suppress(OSError):
                for folder in found.relative_to(path).parents:
                    if (path / folder).resolve() != Path.cwd():
                        (path / folder).rmdir()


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
        """The path of a method's entry. Nothing is created."""
        model, config = _module_of(func), CompilerConfig() if config is None else config
        shaping = [portable(getattr(options_of(config), name)).partition(" #")[0] for name in GRAPH_SHAPING]
        digest = hashlib.sha256(repr((str(model), config.mode.value, shaping)).encode()).hexdigest()[:32]
        kind = "_aclgraphcache" if config.mode != "max-autotune" else "_gecache" if ge_cache else ""
        root = Path(cache_dir or os.environ.get("TORCHAIR_CACHE_HOME") or ".torchair_cache").absolute()
        folder = root / f"{type(model).__name__}_{'dynamic' if dynamic else 'static'}{kind}_{digest}"
        return str(folder / folder_of_ranks(global_rank, tp_rank, pp_rank) / func.__name__ / "compiled_module")


class _CachedMethod(CachedFunction):
    _saver_type = ModelCacheSaver

    def _compile(
        self, miss: Mismatch, args: Sequence[Any], kwargs: Mapping[str, Any], arguments: Scope
    ) -> BoundVariant:
        if miss.is_fixed_shape and not self._progress.compilations and self.path.exists():
            raise AssertionError(f"{miss.reason}. Pass the shapes that {self.path} was compiled for, or delete it.")
        compiled = super()._compile(miss, args, kwargs, arguments)
        if self._dynamic is False and self._progress.compilations > 1:
            _report.log.warning("%s was compiled again, so %s is dropped. Pass dynamic=True.", self._name, self.path)
            self.path.unlink(missing_ok=True)
        return compiled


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
    return _CachedMethod(func, dynamic, options_of(config, custom_decompositions), locate)


def _locate(func: Callable[..., Any], dynamic: bool | None, **where: Any) -> Path:
    return Path(CompiledModel.get_cache_bin(func, dynamic=dynamic, **where))


def _module_of(func: Callable[..., Any]) -> torch.nn.Module:
    if not isinstance(func, types.MethodType) or not isinstance(func.__self__, torch.nn.Module):
        raise ValueError(
            f"torchair caches only a bound method of a torch.nn.Module, but got {func!r}. ascendc.cache_compile takes "
            "any function."
        )
    return func.__self__


def __getattr__(name: str) -> Any:
    if name not in ("_NoGuardCompiledFunction", "_NoGuardCompiledMethod"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import _saved_functions  # They build on this module.

    return getattr(_saved_functions, name)
