"""`cache_compile`: finds the variant for each call in memory, on disk, or by compiling."""

import contextlib
import functools
import hashlib
import inspect
import os
import re
import threading
import types
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeGuard

import torch

from ascendc.backends import _report
from ascendc.backends._cache import entry, environment, tracing
from ascendc.backends._cache.compiling import Miss, compile_and_store
from ascendc.backends._cache.fingerprints import UnportableError, name_of
from ascendc.backends._cache.guards import Mismatch, Scope
from ascendc.backends._cache.variant import BoundVariant, Variant
from ascendc.backends._options import Options
from ascendc.backends._pipeline import Compiler
from ascendc.compiler.build import cache

Folder = str | os.PathLike[str] | None


def cache_compile(
    function: Callable[..., Any],
    *,
    dynamic: bool | None = True,
    cache_dir: Folder = None,
    options: Mapping[str, Any] | None = None,
) -> "CachedFunction":
    """Compiles through `npugraph_ex` on the first call, for inference, and keeps the outcome for later processes.

    Args:
        function: A function, a method or a module. Weights are never stored.
        dynamic: Whether one trace serves many sizes.
        cache_dir: The folder for the entry, in place of the one under `ASCENDC_CACHE`.
        options: Those of `npugraph_ex`.
    """
    folder = None if cache_dir is None else Path(cache_dir).expanduser().absolute()
    return CachedFunction(function, dynamic, Options.parse(options), functools.partial(_path_in, folder))


def folder_of_ranks(global_rank: int | None, tp_rank: int | None, pp_rank: int | None) -> Path:
    ranks = {"global_rank": global_rank, "tp_rank": tp_rank, "pp_rank": pp_rank}
    return Path("_".join(f"{name}{int(rank)}" for name, rank in ranks.items() if rank is not None))


def _path_in(folder: Path | None, function: Callable[..., Any], dynamic: bool | None) -> Path:
    """The name ignores code and options, so that after a change the old entry is found and the miss is explained."""
    owner = getattr(function, "__self__", function)
    named = inspect.unwrap(function.forward if isinstance(function, torch.nn.Module) else function)
    name = re.sub(r"[^\w.]", "", name_of(named), flags=re.ASCII)[-100:]
    file = Path(named.__code__.co_filename).name if hasattr(named, "__code__") else ""
    identity = repr((file, str(owner) if isinstance(owner, torch.nn.Module) else "", dynamic))
    return (folder or cache.compiled_folder()) / f"{name}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.zip"


def _call(self: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """The frame that Dynamo traces for a callable that is not a plain function or method."""
    return self(*args, **kwargs)


def _is_directly_traceable(function: object) -> TypeGuard[types.FunctionType]:
    """Whether Dynamo can trace the function itself. It needs the code's true signature, and a value in every cell."""
    if not isinstance(function, types.FunctionType) or vars(function).keys() & {"__wrapped__", "__signature__"}:
        return False
    return all(cell != types.CellType() for cell in function.__closure__ or ())


class CachedFunction:
    """What `cache_compile` returns. `locate` chooses the entry's file, and `compile` handles each miss."""

    def __init__(
        self,
        function: Callable[..., Any],
        dynamic: bool | None,
        options: Options,
        locate: Callable[[Callable[..., Any], bool | None], Path],
        compile: Callable[[Miss], BoundVariant] = compile_and_store,
    ) -> None:
        if not callable(function) or isinstance(function, type):
            raise TypeError(f"cache_compile takes a function, a method or a module, but got {function!r}.")
        if dynamic is not None and not isinstance(dynamic, bool):
            raise TypeError(f"dynamic must be True or False, but got {dynamic!r}.")
        functools.update_wrapper(self, function, updated=())
        self._target, self._dynamic, self._options = function, dynamic, options
        self._locate, self._compile = locate, compile
        plain = function.__func__ if isinstance(function, types.MethodType) else function
        if _is_directly_traceable(plain):
            self._function, self._leading = plain, () if plain is function else (function.__self__,)  # type: ignore[attr-defined]
        else:
            self._function, self._leading = _call, (function,)  # type: ignore[assignment]
        self._signature = inspect.signature(self._function)
        self._name = name_of(function)
        self._lock = threading.RLock()
        self._active: list[BoundVariant] = []  # The variants that have served a call, newest first.
        self._unpickled: dict[bytes, BoundVariant] = {}
        self._compilations = 0
        self._uncached: Callable[..., Any] | None = None  # Set once the function proves impossible to cache.

    @functools.cached_property
    def path(self) -> Path:
        """The entry's file. It exists from the first call on."""
        return self._locate(self._target, self._dynamic)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        is_unbound = instance is not None and isinstance(self._target, types.FunctionType)
        return types.MethodType(self, instance) if is_unbound else self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._target, self._dynamic, self._options, self._locate, self._compile)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling():
            return self._target(*args, **kwargs)
        args = (*self._leading, *args)
        with torch.no_grad():
            frame_locals = self._frame_locals(args, kwargs)
            run = self._find_active(frame_locals) or self._activate(args, kwargs, frame_locals)
            return run(*args, **kwargs)

    @torch.no_grad()
    def _precompile(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        """Compiles and stores a variant for the call, without running the call."""
        self._handle_miss(Mismatch("it is to be saved"), (*self._leading, *args), kwargs)

    def _frame_locals(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Scope:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        cells = zip(self._function.__code__.co_freevars, self._function.__closure__ or (), strict=True)
        return {**bound.arguments, **{name: cell.cell_contents for name, cell in cells}}

    def _find_active(self, frame_locals: Scope) -> Callable[..., Any] | None:
        return next((variant.run for variant in self._active if variant.matches(frame_locals)), None)

    def _activate(self, args: Sequence[Any], kwargs: Mapping[str, Any], frame_locals: Scope) -> Callable[..., Any]:
        with self._lock:
            if known := self._uncached or self._find_active(frame_locals):
                return known
            try:
                found = self._load_or_compile(args, kwargs, frame_locals)
            except (UnportableError, *tracing.GraphBreak) as error:
                reason = str(error).strip().splitlines()[0].rstrip(".")
                _report.warn(
                    f"cache_compile leaves {self._name} to torch.compile, with no cache, because of this: {reason}."
                )
                self._uncached = tracing.compile_uncached(self._function, Compiler(self._options), self._dynamic)
                return self._uncached
            run = found.run
            self._active = [found, *self._active]  # A new list, because other threads read it without the lock.
            return run

    def _load_or_compile(self, args: Sequence[Any], kwargs: Mapping[str, Any], frame_locals: Scope) -> BoundVariant:
        if self._options.dump_tensor_data:
            raise UnportableError("dump_tensor_data is set")
        found = self._load(frame_locals)
        if isinstance(found, Mismatch):
            if self._compilations == entry.VARIANT_LIMIT:
                raise UnportableError(f"it has been compiled {self._compilations} times, and now {found.reason}")
            return self._handle_miss(found, args, kwargs)
        _report.count("cache_hits")
        with contextlib.suppress(OSError):  # The least recently used entries are trimmed first.
            os.utime(self.path)
        _report.log.info("cache_compile loaded %s from %s.", self._name, self.path)
        return found

    def _load(self, frame_locals: Scope) -> BoundVariant | Mismatch:
        """Returns a stored variant that matches the call, or else why the nearest variant does not."""
        try:
            records = entry.read(self.path)
        except (FileNotFoundError, NotADirectoryError):
            records = []
        except entry.DamagedError:
            return Mismatch("its entry is damaged")
        present = environment.describe(self._function, self._options)
        candidates, changes = list(self._active), []
        for record in records:
            if change := environment.difference(record.environment, present):
                changes.append(change)
                continue
            try:
                variant = self._unpickle(record)
            except Exception as error:  # For example, the user has renamed a class that the pickle names.
                changes.append(f"what it stored cannot be loaded ({error})")
                continue
            if variant.matches(frame_locals):
                return variant
            candidates.append(variant)
        if candidates:
            return candidates[0].explain(frame_locals)
        return Mismatch(changes[0] if changes else "it is not in the cache yet")

    def _unpickle(self, record: entry.Record) -> BoundVariant:
        if record.payload not in self._unpickled:
            variant = Variant.from_record(record)
            self._unpickled[record.payload] = BoundVariant(variant, self._function, self._options, record.environment)
        return self._unpickled[record.payload]

    def _handle_miss(self, mismatch: Mismatch, args: Sequence[Any], kwargs: Mapping[str, Any]) -> BoundVariant:
        target = self._function, str(self.__module__), self._name, self.path, self._dynamic, self._options
        miss = Miss(*target, args, kwargs, self._frame_locals(args, kwargs), mismatch, self._compilations)
        variant = self._compile(miss)
        self._compilations += 1
        return variant
