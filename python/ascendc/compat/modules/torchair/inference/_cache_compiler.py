"""torchair's cache: the SDK's cache with torchair's paths and its three extra rules.

Random ops are refused, a second static shape deletes the entry, and a loaded entry asserts its shapes. The
classes have upstream's names, and its tests patch `CacheBackend` and `ModelCacheSaver` to see what runs on a miss.
"""

import contextlib
import dataclasses
import functools
import hashlib
import importlib
import os
import types
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.fx import GraphModule

from ascendc._user_code import nested_codes
from ascendc.backends import _analysis, _report
from ascendc.backends._cache import entry, environment, fingerprints
from ascendc.backends._cache.compiling import Miss, compile_and_store
from ascendc.backends._cache.fingerprints import fingerprint
from ascendc.backends._cache.function import CachedFunction, Folder, folder_of_ranks
from ascendc.backends._cache.variant import BoundVariant, Variant
from ascendc.backends._options import GRAPH_SHAPING, Options
from ascendc.backends._program import Program

from ..configs.compiler_config import CompilerConfig, Decompositions, options_of

File = str | os.PathLike[str]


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
        for real, example in zip(self._real_inputs, example_inputs, strict=True):
            if gears := getattr(real, "dim_gears", None):
                example.dim_gears = gears
                if any(real.shape[dim] not in sizes for dim, sizes in gears.items()):  # A card would refuse the size.
                    shape = tuple(real.shape)
                    _report.warn(f"An input of shape {shape} is outside its gears {gears}. Add its sizes to them.")


class ModelCacheSaver:
    def __call__(self, miss: Miss) -> BoundVariant:
        return compile_and_store(miss, lambda graph, fakes, reals: CacheBackend(reals).fw_compiler(graph, fakes))

    @classmethod
    def remove_cache(cls, cache_bin: File) -> None:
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


@dataclasses.dataclass(frozen=True)
class CompiledModel:
    """The newest variant of an entry."""

    compiled_fx: Program | None

    @classmethod
    def load(cls, cache_bin: File) -> "CompiledModel":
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


class _NoGuardCompiledFunction:
    """Compiles a function to a named file, and loads it from there. Despite the name, every call is checked."""

    def __init__(
        self, func: Callable[..., Any], *, config: CompilerConfig | None = None, dynamic: bool | None = True
    ) -> None:
        self._func, self._dynamic = func, dynamic
        self._options = options_of(CompilerConfig() if config is None else config)
        self._inputs: tuple[Sequence[Any], Mapping[str, Any]] | None = None

    def for_inputs(self, /, *args: Any, **kwargs: Any) -> "_NoGuardCompiledFunction":
        self._inputs = args, kwargs
        return self

    def save_to(self, cache_bin: File) -> None:
        if self._inputs is None:
            raise ValueError("There is no call to compile. Write .for_inputs(...).save_to(path).")
        if os.path.lexists(cache_bin):
            raise FileExistsError(f"{cache_bin} exists. Remove it, or choose another path.")
        path = Path(cache_bin).absolute()
        function = CachedFunction(self._func, self._dynamic, self._options, lambda *_: path, ModelCacheSaver())
        function._precompile(*self._inputs)
        if not path.exists():
            raise RuntimeError(f"{function._name} could not be saved to {path}. The warning above says why.")

    @classmethod
    def load(cls, cache_bin: File) -> Callable[..., Any]:
        return _load(cache_bin, lambda record: _find_function(record.module, record.name))


class _NoGuardCompiledMethod(_NoGuardCompiledFunction):
    @classmethod
    def load(cls, cache_bin: File, *, self: torch.nn.Module) -> Callable[..., Any]:  # type: ignore[override]
        return _load(cache_bin, lambda record: getattr(self, record.name.rpartition(".")[2]))


def _load(cache_bin: File, find_function: Callable[[entry.Record], Callable[..., Any]]) -> CachedFunction:
    records = entry.read(path := Path(cache_bin).absolute())
    is_outdated = all(environment.difference(record.environment, environment.versions()) for record in records)

    def compile_if_outdated(miss: Miss) -> BoundVariant:
        if is_outdated:  # After an upgrade, not even the call that the file was saved for would match.
            return ModelCacheSaver()(miss)
        reason = miss.mismatch.reason
        raise AssertionError(
            f"{path} does not fit this call, because {reason}. Remove it, and save it again for this call."
        )

    # `load` takes no config, so recover the on/off options that the newest variant was compiled with.
    switches = {key.removeprefix("the option "): value for key, value in records[0].environment.items()}
    options = Options.parse({name: value == "True" for name, value in switches.items() if value in ("True", "False")})
    return CachedFunction(find_function(records[0]), True, options, lambda *_: path, compile_if_outdated)


def _find_function(module_name: str, qualified_name: str) -> Callable[..., Any]:
    """Looks up the function's current code by name, so that an edit since it was saved is noticed."""
    module = importlib.import_module(module_name)
    outer, is_local, inner = qualified_name.partition(".<locals>.")
    found: Any = module
    for name in outer.split("."):
        found = getattr(found, name, None)
    if found is not None and not is_local:
        return found
    nested = (code for root in fingerprints.codes_of(found) for code in nested_codes(root))
    codes = [code for code in nested if code.co_name == inner.rpartition(".")[2]]
    if len(codes) != 1 or codes[0].co_freevars:
        raise LookupError(
            f"{module_name}.{qualified_name} cannot be found by its name, or needs an outer function's variables. "
            "Define it at the top of its module."
        )
    function = types.FunctionType(codes[0], vars(module))
    function.__qualname__ = qualified_name
    return function
