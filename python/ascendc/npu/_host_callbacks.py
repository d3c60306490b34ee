"""Python functions as nodes of a graph.

The runtime knows each by a number only. Its NPUGraph owns it, so a callback that refers to its graph is no leak.
"""

import functools
import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ascendc import _runtime
from ascendc._tensors import Use, describe
from ascendc.npu._stream_handle import handle_of

_numbers = itertools.count()
_by_number = weakref.WeakValueDictionary[int, Callable[[], object]]()
_by_capture = weakref.WeakValueDictionary[int, "Callbacks"]()
_ownerless: list[Callable[[], object]] = []  # Of graphs that C code captured, whose end cannot be seen from here.


class Callbacks(list[Callable[[], object]]):
    """Keeps alive those that one capture records."""

    def __init__(self, capture_id: int) -> None:
        _by_capture[capture_id] = self


def _launch_host_func(stream: torch.Stream, fn: Callable[[Any], object], user_data: Any) -> None:
    """Calls `fn(user_data)` in stream order: now, or in every replay if the stream is capturing."""
    if not callable(fn):
        raise TypeError(f"A host callback must be a function of one argument, but got {describe(fn)}.")
    name = f"host callback {getattr(fn, '__name__', type(fn).__name__)}"
    launch(handle_of(stream), name, functools.partial(fn, user_data))


def launch(handle: int, name: str, callback: Callable[[], object], tensors: Sequence[Use] = ()) -> None:
    number = next(_numbers)
    _by_number[number] = callback
    capture_id = _runtime.capture_id(handle)
    _runtime.launch_host_callback(handle, name, number, tensors)
    if capture_id:
        _by_capture.get(capture_id, _ownerless).append(callback)


def _subscribe_report(stream: torch.Stream) -> None:
    """Only checks its argument: callbacks run on the thread that replays, so there is none to start."""
    handle_of(stream)


def _unsubscribe_report(stream: torch.Stream) -> None:
    """Only checks its argument, as `_subscribe_report` does."""
    handle_of(stream)


_runtime.set_callback_runner(lambda number: _by_number[number]())
