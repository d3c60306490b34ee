"""The parts from which a program builds an updatable graph: external events, task groups and host callbacks."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from ascendc import _runtime
from ascendc._tensors import describe
from ascendc.engines.host_callbacks import launch
from ascendc.engines.stream_handle import handle_of


class ExternalEvent:
    """A flag that a graph shares with the code outside it. In a capture, each method becomes part of the graph."""

    def __init__(self) -> None:
        self._event = _runtime.ExternalEvent()

    def record(self, stream: torch.Stream | None = None) -> None:
        """Sets the flag, until `reset`."""
        self._event.record(handle_of(stream))

    def wait(self, stream: torch.Stream | None = None) -> None:
        """Raises `GraphError` unless the flag is set. A replay checks its waits before it runs anything."""
        self._event.wait(handle_of(stream))

    def reset(self, stream: torch.Stream | None = None) -> None:
        self._event.reset(handle_of(stream))


def graph_task_group_begin(stream: torch.Stream) -> None:
    """In a capture, starts a group of the stream's launches that can be replaced later."""
    _runtime.task_group_begin(handle_of(stream))
    # Each end of a group or an update clears this cache, so that no cast is shared with the code outside.
    torch.clear_autocast_cache()


def graph_task_group_end(stream: torch.Stream) -> _runtime.TaskGroup:
    """Returns the handle for `graph_task_update_begin`, which does not keep the graph alive."""
    torch.clear_autocast_cache()
    return _runtime.task_group_end(handle_of(stream))


def graph_task_update_begin(stream: torch.Stream, handle: _runtime.TaskGroup) -> None:
    """Until `graph_task_update_end`, the stream's launches do not run: they are to replace those of the group."""
    if not isinstance(handle, _runtime.TaskGroup):
        raise TypeError(f"handle must come from torch.npu.graph_task_group_end(), but got {describe(handle)}.")
    _runtime.task_update_begin(handle_of(stream), handle)
    torch.clear_autocast_cache()


def graph_task_update_end(stream: torch.Stream) -> None:
    """Puts the launches into the graph. If that raises, the update is over and the graph is as it was."""
    torch.clear_autocast_cache()
    _runtime.task_update_end(handle_of(stream))


def _launch_host_func(stream: torch.Stream, fn: Callable[[Any], object], user_data: Any) -> None:
    """Calls `fn(user_data)` in stream order: now, or in every replay if the stream is capturing."""
    if not callable(fn):
        raise TypeError(f"A host callback must be a function of one argument, but got {describe(fn)}.")
    name = f"host callback {getattr(fn, '__name__', type(fn).__name__)}"
    launch(handle_of(stream), name, functools.partial(fn, user_data))


def _subscribe_report(stream: torch.Stream) -> None:
    """Only checks its argument: callbacks run on the thread that replays, so there is none to start."""
    handle_of(stream)


_unsubscribe_report = _subscribe_report  # There is no thread to stop either.
