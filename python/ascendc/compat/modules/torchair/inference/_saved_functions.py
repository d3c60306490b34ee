"""Compiles a function to a named file, and loads it from there. Despite the class names, every call is checked."""

import importlib
import os
import types
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from ascendc.backends._cache import entry, environment, fingerprints
from ascendc.backends._cache.compiling import Miss
from ascendc.backends._cache.function import CachedFunction
from ascendc.backends._cache.variant import BoundVariant
from ascendc.backends._options import Options

from ..configs.compiler_config import CompilerConfig, options_of
from ._saver import ModelCacheSaver

File = str | os.PathLike[str]


class _NoGuardCompiledFunction:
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
    nested = (code for root in fingerprints.codes_of(found) for code in fingerprints.nested_codes(root))
    codes = [code for code in nested if code.co_name == inner.rpartition(".")[2]]
    if len(codes) != 1 or codes[0].co_freevars:
        raise LookupError(
            f"{module_name}.{qualified_name} cannot be found by its name, or needs an outer function's variables. "
            "Define it at the top of its module."
        )
    function = types.FunctionType(codes[0], vars(module))
    function.__qualname__ = qualified_name
    return function
