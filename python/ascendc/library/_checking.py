"""Switches the checker on and off, and tells it which arguments an op's schema allows a kernel to write."""

import contextlib
import difflib
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import torch

from ascendc import _runtime, engines
from ascendc._tensors import Use, extent_in_bytes
from ascendc.library._arguments import as_tuple

_lock = threading.Lock()
_scopes: dict[object, tuple[bool, bool | None, int]] = {}  # The options outside every `check`, then each open one's.


def check(
    enabled: bool = True, *, strict: bool | None = None, ignore: str | Iterable[str] = ()
) -> contextlib._GeneratorContextManager[None]:
    """Within this context or decorated function, reports whatever would go wrong on the chip or on replay.

    A fault raises `KernelError` or `GraphError`, and a possible fault issues a `CheckWarning`. It covers every thread.

    Args:
        enabled: False switches the checker off, inside an outer `check` or under ASCENDC_CHECK=1.
        strict: Whether to assume that the vendor's compiler inserts no synchronisation. None keeps the outer setting.
        ignore: Names of rules to silence, in addition to those of the outer setting.
    """
    if not isinstance(enabled, bool):
        raise TypeError(f"ascendc.check takes True or False, but got {enabled!r}. As a decorator, write @check().")
    if enabled and not (engine := engines.current()).can_observe:
        raise NotImplementedError(f"The checker needs the host engine, not {engine.name}. Set ASCENDC_ENGINE=host.")
    return _scope(enabled, strict, _rule_mask(as_tuple(ignore)))


@contextlib.contextmanager
def _scope(enabled: bool, strict: bool | None, ignored: int) -> Iterator[None]:
    _runtime.initialize()
    key = object()
    with _lock:
        if len(_scopes) <= 1:  # No block is open.
            _scopes["outside"] = _runtime.check_options()
        _scopes[key] = enabled, strict, ignored
        _apply_scopes()
    try:
        yield
    finally:
        with _lock:
            del _scopes[key]
            _apply_scopes()


def _apply_scopes() -> None:
    """The blocks of two threads need not nest, so each change recomputes the options from all that are open."""
    is_on, is_strict, all_ignored = False, False, 0
    for enabled, strict, ignored in _scopes.values():
        is_on, is_strict = enabled, is_strict if strict is None else bool(strict)
        all_ignored |= ignored
    _runtime.set_check_options(is_on, is_strict, all_ignored)


def _rule_mask(names: Iterable[str]) -> int:
    rules, bits = _runtime.rule_names(), 0
    for name in names:
        if name not in rules:
            likely = difflib.get_close_matches(str(name), rules) or rules
            raise ValueError(f"{name!r} is no rule that can be silenced. Did you mean one of: {', '.join(likely)}?")
        bits |= 1 << rules.index(name)
    return bits


@contextlib.contextmanager
def op_call(name: str, arguments: Iterable[tuple[str, Any]], mutates: Collection[str]) -> Iterator[None]:
    """The checker holds the launches in this block to the op's schema, also when their graph is replayed."""
    _runtime.op_begin(name, [span for key, value in arguments for span in _spans(key, value, key in mutates)])
    try:
        yield
    except BaseException:
        _runtime.op_end(False)
        raise
    _runtime.op_end(True)


def set_outputs(outputs: Sequence[torch.Tensor]) -> None:
    # The gaps of a strided output are not part of it, so they must not be reported as unwritten.
    dense = ((index, output) for index, output in enumerate(outputs) if extent_in_bytes(output) == output.nbytes)
    _runtime.op_set_outputs([span for index, output in dense for span in _spans(f"output {index}", output, True)])


def _spans(name: str, value: Any, is_written: bool) -> Iterator[Use]:
    for tensor in value if isinstance(value, list | tuple) else (value,):
        if isinstance(tensor, torch.Tensor) and (extent := extent_in_bytes(tensor)):
            yield Use(name, tensor.data_ptr(), extent, not is_written, is_written)
