"""Tells graphs that an op which they captured has been declared again, as when a notebook cell runs again."""

import collections
import weakref

from ascendc import _runtime


class CapturedOps:
    """A graph holds the kernels that its ops launched, so it is out of date once one of those ops changes."""

    changed: str | None = None  # The name of a captured op that has changed since.


count = 0  # How many times any op has changed.
open_captures: dict[int, CapturedOps] = {}  # By capture id. An NPUGraph has an entry here while it captures.
_captures_of = collections.defaultdict[str, weakref.WeakSet[CapturedOps]](weakref.WeakSet)


def note_call(op_name: str) -> None:
    stream = _runtime.stream_handle(_runtime.current_device(), _runtime.current_stream_id(-1))
    if capture := open_captures.get(_runtime.capture_id(stream)):
        _captures_of[op_name].add(capture)


def note_change(op_name: str) -> None:
    global count
    count += 1
    for capture in _captures_of.pop(op_name, ()):
        capture.changed = op_name
