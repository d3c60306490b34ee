"""Marking launches of a capture as replaceable, and replacing them."""

import torch

from ascendc import _runtime
from ascendc._tensors import describe
from ascendc.engines.stream_handle import handle_of

# Each function clears autocast's cache, so a group or an update makes its own casts and shares none with other code.


def graph_task_group_begin(stream: torch.Stream) -> None:
    """In a capture, starts a group of the stream's launches that can be replaced later."""
    _runtime.task_group_begin(handle_of(stream))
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
