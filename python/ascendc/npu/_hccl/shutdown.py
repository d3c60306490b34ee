"""Keeps Python from exiting while one of gloo's threads still holds a finished collective's tensors.

Releasing a tensor takes the GIL, and a thread that asks for it after Python has exited aborts the process.
"""

import atexit
import time
import weakref

import torch

_TIMEOUT_SECONDS = 1
_held_by_gloo = weakref.WeakValueDictionary[int, torch.Tensor]()


def tracked_alias(tensor: torch.Tensor) -> torch.Tensor:
    """Returns an alias for one run of a collective. It dies when gloo releases it, even if a graph keeps `tensor`."""
    alias = tensor.detach()
    _held_by_gloo[id(alias)] = alias
    return alias


@atexit.register
def _wait_for_gloo() -> None:
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while _held_by_gloo and time.monotonic() < deadline:
        time.sleep(0.001)
