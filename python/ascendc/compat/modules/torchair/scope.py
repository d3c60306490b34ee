"""Scopes that give hints to a card's scheduler. They change no value, so here the work stays in program order."""

import contextlib

import torch

from ascendc.backends.npugraph_ex.scope import limit_core_num

__all__ = ["limit_core_num", "npu_stream_switch", "npu_wait_tensor", "super_kernel"]


def npu_stream_switch(stream_tag: str, stream_priority: int = 0) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext()


def npu_wait_tensor(self: torch.Tensor, dependency: torch.Tensor) -> torch.Tensor:
    return self


def super_kernel(scope: str, options: str = "") -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext()
