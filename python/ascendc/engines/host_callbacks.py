"""Launches Python functions in stream order, and records them as nodes of a graph.

The runtime holds only a number for each function. The NPUGraph holds the function itself, so the garbage collector
can free a callback that refers to its own graph.
"""

import itertools
import weakref
from collections.abc import Callable, Sequence

from ascendc import _runtime
from ascendc._tensors import Use

_numbers = itertools.count()
_by_number = weakref.WeakValueDictionary[int, Callable[[], object]]()
_by_capture = weakref.WeakValueDictionary[int, "Callbacks"]()
_ownerless: list[Callable[[], object]] = []  # Captured from C, so Python cannot tell when their graphs are destroyed.


class Callbacks(list[Callable[[], object]]):
    """Keeps alive the callbacks that one capture records."""

    def __init__(self, capture_id: int) -> None:
        _by_capture[capture_id] = self


def launch(handle: int, name: str, callback: Callable[[], object], tensors: Sequence[Use] = ()) -> None:
    number = next(_numbers)
    _by_number[number] = callback
    capture_id = _runtime.capture_id(handle)
    _runtime.launch_host_callback(handle, name, number, tensors)
    if capture_id:
        _by_capture.get(capture_id, _ownerless).append(callback)


_runtime.set_callback_runner(lambda number: _by_number[number]())
