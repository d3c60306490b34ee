"""`cache_compile`: finds the variant for each call in memory, on disk, or by compiling."""

import contextlib
import dataclasses
import functools
import hashlib
import inspect
import os
import re
import threading
import types
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeGuard

import torch

from ascendc._progress import progress
from ascendc.backends import _report
from ascendc.backends._cache import entry, environment, tracing
from ascendc.backends._cache.compiling import Saver
from ascendc.backends._cache.fingerprints import UnportableError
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
    """Code and options are left out, so that a change of those finds the old entry, and can be named."""
    owner = getattr(function, "__self__", function)
    named = inspect.unwrap(function.forward if isinstance(function, torch.nn.Module) else function)
    name = re.sub(r"[^\w.]", "", getattr(named, "__qualname__", type(named).__qualname__), flags=re.ASCII)[-100:]
    file = Path(named.__code__.co_filename).name if hasattr(named, "__code__") else ""
    identity = repr((file, str(owner) if isinstance(owner, torch.nn.Module) else "", dynamic))
    return (folder or cache.compiled_folder()) / f"{name}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.zip"


def _call(self: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """The frame that Dynamo traces for a callable that is not a plain function or method."""
    return self(*args, **kwargs)


def _is_its_own_frame(function: object) -> TypeGuard[types.FunctionType]:
    """Dynamo binds a frame's arguments by its signature, and reads each of its cells."""
    if not isinstance(function, types.FunctionType) or vars(function).keys() & {"__wrapped__", "__signature__"}:
        return False
    return all(cell != types.CellType() for cell in function.__closure__ or ())


@dataclasses.dataclass
class _Progress:
    """What has been found and compiled in this process."""

    lock: threading.RLock = dataclasses.field(default_factory=threading.RLock)
    started: list[BoundVariant] = dataclasses.field(default_factory=list)
    unpickled: dict[bytes, BoundVariant] = dataclasses.field(default_factory=dict)
    compilations: int = 0
    uncached: Callable[..., Any] | None = None


class CachedFunction:
    _saver_type: ClassVar[type[Saver]] = Saver

    def __init__(
        self,
        function: Callable[..., Any],
        dynamic: bool | None,
        options: Options,
        locate: Callable[[Callable[..., Any], bool | None], Path],
    ) -> None:
        if not callable(function) or isinstance(function, type):
            raise TypeError(f"cache_compile takes a function, a method or a module, but got {function!r}.")
        if dynamic is not None and not isinstance(dynamic, bool):
            raise TypeError(f"dynamic must be True or False, but got {dynamic!r}.")
        functools.update_wrapper(self, function, updated=())
        self._target, self._dynamic, self._options, self._locate = function, dynamic, options, locate
        plain = function.__func__ if isinstance(function, types.MethodType) else function
        if _is_its_own_frame(plain):
            self._function, self._leading = plain, () if plain is function else (function.__self__,)  # type: ignore[attr-defined]
        else:
            self._function, self._leading = _call, (function,)  # type: ignore[assignment]
        self._signature = inspect.signature(self._function)
        self._name = getattr(function, "__qualname__", type(function).__qualname__)
        self._progress = _Progress()

    @functools.cached_property
    def path(self) -> Path:
        """The entry's file. It exists from the first call on."""
        return self._locate(self._target, self._dynamic)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        is_unbound = instance is not None and isinstance(self._target, types.FunctionType)
        return types.MethodType(self, instance) if is_unbound else self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._target, self._dynamic, self._options, self._locate)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling():
            return self._target(*args, **kwargs)
        args = (*self._leading, *args)
        with torch.no_grad():
            arguments = self._bind(args, kwargs)
            run = self._find_started(arguments) or self._obtain(args, kwargs, arguments)
            return run(*args, **kwargs)

    def _bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Scope:
        """The frame's locals, as the guards name them."""
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        cells = zip(self._function.__code__.co_freevars, self._function.__closure__ or (), strict=True)
        return {**bound.arguments, **{name: cell.cell_contents for name, cell in cells}}

    def _find_started(self, arguments: Scope) -> Callable[..., Any] | None:
        return next((it.run for it in self._progress.started if it.serves(arguments)), None)

    def _obtain(self, args: Sequence[Any], kwargs: Mapping[str, Any], arguments: Scope) -> Callable[..., Any]:
        state = self._progress
        with state.lock:
            if known := state.uncached or self._find_started(arguments):
                return known
            if self._options.dump_tensor_data:
                return self._give_up("dump_tensor_data is set")
            try:
                found = self._load(arguments)
            except UnportableError as error:
                return self._give_up(str(error))
            if isinstance(found, BoundVariant):
                _report.count("cache_hits")
                with contextlib.suppress(OSError):  # The least recently used entries are trimmed first.
                    os.utime(self.path)
                _report.log.info("cache_compile loaded %s from %s.", self._name, self.path)
            elif state.compilations == entry.VARIANT_LIMIT:
                return self._give_up(f"it has been compiled {state.compilations} times, and now {found.reason}")
            else:
                try:
                    found = self._compile(found, args, kwargs, arguments)
                except (UnportableError, *tracing.GraphBreak) as error:
                    return self._give_up(str(error).strip().splitlines()[0].rstrip("."))
            run = found.start()
            state.started = [found, *state.started]  # Replaced, since other threads read it without the lock.
            return run

    def _load(self, arguments: Scope) -> BoundVariant | Mismatch:
        """A stored variant that serves the call, or what is wrong with the nearest one."""
        try:
            records = entry.read(self.path)
        except (FileNotFoundError, NotADirectoryError):
            records = []
        except entry.DamagedError:
            return Mismatch("its entry is damaged")
        present = environment.of_function(self._function, self._options)
        versions = environment.versions()
        candidates, changes = list(self._progress.started), []
        for record in records:
            if change := environment.difference(record.environment, present):
                changes.append(change)
                continue
            try:
                variant = self._unpickle(record)
            except Exception as error:  # Such as a class that has been renamed.
                changes.append(f"what it stored cannot be loaded ({error})")
                continue
            if variant.serves(arguments):
                return variant
            candidates.append(variant)
        if candidates:
            return candidates[0].explain(arguments)
        is_outdated = bool(records) and all(environment.difference(each.environment, versions) for each in records)
        return Mismatch(changes[0] if changes else "it is not in the cache yet", is_outdated=is_outdated)

    def _unpickle(self, record: entry.Record) -> BoundVariant:
        known = self._progress.unpickled
        if record.payload not in known:
            variant = Variant.from_record(record)
            known[record.payload] = BoundVariant(variant, self._function, self._options, record.environment)
        return known[record.payload]

    def _compile(
        self, miss: Mismatch, args: Sequence[Any], kwargs: Mapping[str, Any], arguments: Scope
    ) -> BoundVariant:
        announcement = f"compiling {self._name}, because {miss.reason}"
        _report.count("cache_misses")
        _report.log.info("cache_compile is %s.", announcement)
        with progress(announcement):
            name = str(self.__module__), self._name
            saver = self._saver_type(self._function, name, self.path, self._dynamic, self._options)
            compiled = saver(args, kwargs, arguments)
        self._progress.compilations += 1
        return compiled

    def _give_up(self, reason: str) -> Callable[..., Any]:
        _report.warn(f"cache_compile leaves {self._name} to torch.compile, with no cache, because of this: {reason}.")
        self._progress.uncached = tracing.compile_privately(self._function, Compiler(self._options), self._dynamic)
        return self._progress.uncached
