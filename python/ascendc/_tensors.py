"""Small helpers for tensors that several layers need."""

import functools
from typing import Any, NamedTuple

import torch
from torch.utils import _pytree as pytree

from ascendc import _runtime


class Use(NamedTuple):
    """How a piece of work uses a tensor's memory, in the form that the launch point takes."""

    name: str
    address: int
    extent: int
    is_read: bool
    is_written: bool

    @classmethod
    def of(cls, name: str, tensor: torch.Tensor, is_read: bool, is_written: bool) -> "Use":
        return cls(name, tensor.data_ptr(), extent_in_bytes(tensor), is_read, is_written)


def is_on_npu(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.device.type == "npu"


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(value) if isinstance(leaf, torch.Tensor)]


@functools.cache
def plain_tensors() -> _runtime.PlainTensors:
    return _runtime.PlainTensors(torch.Tensor, torch.ops._ascendc.tensor_locator())


def extent_in_bytes(tensor: torch.Tensor) -> int:
    """The distance from the tensor's first byte to the end of its last element, gaps included."""
    if tensor.is_contiguous():
        return tensor.nbytes
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return (last + 1) * tensor.element_size()


def span(tensor: torch.Tensor) -> range:
    start = tensor.data_ptr()
    return range(start, start + extent_in_bytes(tensor))


def spans_overlap(first: torch.Tensor, second: torch.Tensor) -> bool:
    a, b = span(first), span(second)
    return max(a.start, b.start) < min(a.stop, b.stop)


def describe(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return f"a {value.dtype} tensor of shape {tuple(value.shape)} on {value.device}"
    return f"{value!r:.80} ({type(value).__name__})"
