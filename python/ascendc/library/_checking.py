"""Switching the checker on, and telling it what an op's schema allows."""

import contextlib
import difflib
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch

from ascendc import _runtime, engines
from ascendc._tensors import extent_in_bytes


def check(
    enabled: bool = True, *, strict: bool | None = None, ignore: str | Iterable[str] = ()
) -> contextlib._GeneratorContextManager[None]:
    """Within this context or decorated function, what would go wrong on the chip or on replay raises.

    Faults raise `KernelError` or `GraphError`, and doubts warn with `CheckWarning`. It holds for every thread.

    Args:
        enabled: False switches the checker off, inside an outer `check` or under ASCENDC_CHECK=1.
        strict: Whether to do without the synchronisation that the vendor's compiler inserts. By default, as outside.
        ignore: Names of rules to silence, besides those silenced outside.
    """
    if not isinstance(enabled, bool):
        raise TypeError(f"ascendc.check takes True or False, but got {enabled!r}. As a decorator, write @check().")
    if enabled and not (engine := engines.current()).can_observe:
        raise NotImplementedError(f"The checker needs the host engine, not {engine.name}. Set ASCENDC_ENGINE=host.")
    return _scopes.enter(enabled, strict, _bits_of([ignore] if isinstance(ignore, str) else ignore))


class _Scopes:
    """The options follow from all scopes that are open, since those of two threads need not nest."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[object, tuple[bool, bool | None, int]] = {}
        self._outside = (False, False, 0)

    @contextlib.contextmanager
    def enter(self, enabled: bool, strict: bool | None, ignored: int) -> Iterator[None]:
        _runtime.initialize()
        key = object()
        with self._lock:
            if not self._open:
                self._outside = _runtime.check_options()
            self._open[key] = enabled, strict, ignored
            self._apply()
        try:
            yield
        finally:
            with self._lock:
                del self._open[key]
                self._apply()

    def _apply(self) -> None:
        is_on, is_strict, all_ignored = self._outside
        for enabled, strict, ignored in self._open.values():
            is_on, is_strict, all_ignored = (
                enabled,
                is_strict if strict is None else bool(strict),
                all_ignored | ignored,
            )
        _runtime.set_check_options(is_on, is_strict, all_ignored)


_scopes = _Scopes()


def _bits_of(names: Iterable[str]) -> int:
    rules, bits = _runtime.rule_names(), 0
    for name in names:
        if name not in rules:
            likely = difflib.get_close_matches(str(name), rules) or rules
            raise ValueError(f"{name!r} is no rule that can be silenced. Did you mean one of: {', '.join(likely)}?")
        bits |= 1 << rules.index(name)
    return bits


@contextlib.contextmanager
def op_call(name: str, arguments: Mapping[str, Any], mutates: Collection[str]) -> Iterator[None]:
    """The launches inside are judged by this op's schema, now or whenever their graph is replayed."""
    _runtime.op_begin(name, [it for key, value in arguments.items() for it in _described(key, value, key in mutates)])
    try:
        yield
    except BaseException:
        _runtime.op_end(False)
        raise
    _runtime.op_end(True)


def set_outputs(outputs: Sequence[torch.Tensor]) -> None:
    # The gaps of a strided output belong to nobody, so they must not count as unwritten.
    dense = ((index, it) for index, it in enumerate(outputs) if extent_in_bytes(it) == it.nbytes)
    _runtime.op_set_outputs([it for index, output in dense for it in _described(f"output {index}", output, True)])


def _described(name: str, value: Any, is_written: bool) -> Iterator[tuple[str, int, int, bool]]:
    for tensor in value if isinstance(value, list | tuple) else (value,):
        if isinstance(tensor, torch.Tensor) and (extent := extent_in_bytes(tensor)):
            yield name, tensor.data_ptr(), extent, is_written
