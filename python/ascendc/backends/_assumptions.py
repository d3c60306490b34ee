"""What AOTAutograd assumes about mutated inputs, and nothing in torch checks on later calls."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import GraphModule

from ascendc._tensors import span
from ascendc.backends import _report


def while_overlaps_hold(compiled: Callable[..., Any], original: GraphModule, examples: Sequence[Any]) -> Any:
    """A trace is right only for inputs that overlap each other exactly as its examples did."""
    traced = overlaps(examples)

    def call(*inputs: Any) -> Any:
        if overlaps(inputs) == traced:
            return compiled(*inputs)
        _report.warn_uncaptured("this call", "its inputs overlap anew")
        return original(*inputs)

    return call


def overlaps(inputs: Sequence[Any]) -> list[tuple[int, int, int, int]]:
    """Each pair of positions whose memory overlaps, with where each starts in its storage."""
    tensors = {index: it for index, it in enumerate(inputs) if type(it) in (torch.Tensor, torch.nn.Parameter)}
    if len({it.untyped_storage().data_ptr() for it in tensors.values()}) == len(tensors):
        return []
    spans = [(span(tensor), index) for index, tensor in tensors.items() if tensor.numel()]
    found, still_open = [], list[tuple[range, int]]()
    for memory, index in sorted(spans, key=lambda it: it[0].start):
        still_open = [it for it in still_open if it[0].stop > memory.start]
        offset = int(tensors[index].storage_offset())
        found += [(earlier, index, int(tensors[earlier].storage_offset()), offset) for _, earlier in still_open]
        still_open.append((memory, index))
    return sorted(found)
