"""Compiling to a named file, and loading from one. In spite of upstream's names, every call is still checked."""

import importlib
import os
import types
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from ascendc.backends._cache import entry, fingerprints
from ascendc.backends._cache.function import CachedFunction
from ascendc.backends._cache.guards import Mismatch, Scope
from ascendc.backends._cache.variant import BoundVariant
from ascendc.backends._options import Options

from ..configs.compiler_config import CompilerConfig, options_of
from ._cache_compiler import ModelCacheSaver

File = str | os.PathLike[str]


class _AtPath(CachedFunction):
    _saver_type = ModelCacheSaver

    def __init__(self, function: Callable[..., Any], dynamic: bool | None, options: Options, path: File) -> None:
        absolute = Path(path).absolute()
        super().__init__(function, dynamic, options, lambda *_: absolute)

    @torch.no_grad()
    def save(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        args = (*self._leading, *args)
        self._compile(Mismatch("it is to be saved"), args, kwargs, self._bind(args, kwargs))
        if not self.path.exists():
            raise RuntimeError(f"{self._name} could not be saved to {self.path}. The warning above says why.")


class _Loaded(_AtPath):
    def _compile(
        self, miss: Mismatch, args: Sequence[Any], kwargs: Mapping[str, Any], arguments: Scope
    ) -> BoundVariant:
        if miss.is_outdated or self._progress.compilations:  # After an upgrade, no call that it was saved for fits.
            return super()._compile(miss, args, kwargs, arguments)
        raise AssertionError(
            f"{self.path} does not fit this call, because {miss.reason}. Remove it, and save it again for this call."
        )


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
        _AtPath(self._func, self._dynamic, self._options, cache_bin).save(*self._inputs)

    @classmethod
    def load(cls, cache_bin: File) -> Callable[..., Any]:
        record = entry.read(Path(cache_bin))[0]
        return _Loaded(_find_function(*record.function), True, _options_in(record), cache_bin)


class _NoGuardCompiledMethod(_NoGuardCompiledFunction):
    @classmethod
    def load(cls, cache_bin: File, *, self: torch.nn.Module) -> Callable[..., Any]:  # type: ignore[override]
        record = entry.read(Path(cache_bin))[0]
        return _Loaded(getattr(self, record.function[1].rpartition(".")[2]), True, _options_in(record), cache_bin)


def _options_in(record: entry.Record) -> Options:
    """The switches that it was compiled with, since `load` is told none."""
    switches = {subject.removeprefix("the option "): it for subject, it in record.environment.items()}
    return Options.parse({name: it == "True" for name, it in switches.items() if it in ("True", "False")})


def _find_function(module_name: str, qualified_name: str) -> Callable[..., Any]:
    """Today's code by that name, so that an edit is noticed."""
    module = importlib.import_module(module_name)
    outer, is_local, inner = qualified_name.partition(".<locals>.")
    found: Any = module
    for name in outer.split("."):
        found = getattr(found, name, None)
    if found is not None and not is_local:
        return found
    nested = (code for it in fingerprints.codes_of(found) for code in fingerprints.nested_codes(it))
    codes = [code for code in nested if code.co_name == inner.rpartition(".")[2]]
    if len(codes) != 1 or codes[0].co_freevars:
        raise LookupError(
            f"{module_name}.{qualified_name} cannot be found by its name, or needs an outer function's variables. "
            "Define it at the top of its module."
        )
    function = types.FunctionType(codes[0], vars(module))
    function.__qualname__ = qualified_name
    return function
