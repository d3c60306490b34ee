"""Keeps Python from ending while one of gloo's threads still holds a finished collective's tensors.

Releasing a tensor takes the GIL, and a thread that asks for it after Python has ended aborts the process.
"""

import atexit
import time
import weakref

import torch

_PATIENCE_SECONDS = 1
_held_by_gloo = weakref.WeakValueDictionary[int, torch.Tensor]()


def tracked(tensor: torch.Tensor) -> torch.Tensor:
    """An alias for one run of a collective. It dies when gloo lets go, even if a graph keeps the original."""
    alias = tensor.detach()
    _held_by_gloo[id(alias)] = alias
    return alias


@atexit.register
def _wait_for_gloo() -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while _held_by_gloo and time.monotonic() < deadline:
        time.sleep(0.001)
