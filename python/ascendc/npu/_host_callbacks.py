"""torch.npu's functions for host callbacks."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from ascendc._tensors import describe
from ascendc.engines.host_callbacks import launch
from ascendc.engines.stream_handle import handle_of


def _launch_host_func(stream: torch.Stream, fn: Callable[[Any], object], user_data: Any) -> None:
    """Calls `fn(user_data)` in stream order: now, or in every replay if the stream is capturing."""
    if not callable(fn):
        raise TypeError(f"A host callback must be a function of one argument, but got {describe(fn)}.")
    name = f"host callback {getattr(fn, '__name__', type(fn).__name__)}"
    launch(handle_of(stream), name, functools.partial(fn, user_data))


def _subscribe_report(stream: torch.Stream) -> None:
    """Only checks its argument: callbacks run on the thread that replays, so there is none to start."""
    handle_of(stream)


def _unsubscribe_report(stream: torch.Stream) -> None:
    """Only checks its argument, as `_subscribe_report` does."""
    handle_of(stream)
