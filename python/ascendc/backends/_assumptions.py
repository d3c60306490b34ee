"""What AOTAutograd assumes about mutated inputs, and nothing in torch checks on later calls."""

import threading
import warnings
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch.fx import GraphModule

from ascendc._tensors import is_on_npu, span
from ascendc.backends._capture import buffer_like


def while_overlaps_hold(compiled: Callable[..., Any], original: GraphModule, examples: Sequence[Any]) -> Any:
    """A trace is right only for inputs that overlap each other exactly as its examples did."""
    traced = _overlaps(examples)

    def call(*inputs: Any) -> Any:
        if _overlaps(inputs) == traced:
            return compiled(*inputs)
        warnings.warn("npugraph_ex runs this call without capturing it, because its inputs overlap anew.", stacklevel=2)
        return original(*inputs)

    return call


def _overlaps(inputs: Sequence[Any]) -> set[tuple[int, int, int]]:
    """Each pair of positions whose memory overlaps, with the distance between their starts."""
    spans = [(span(value), index) for index, value in enumerate(inputs) if is_on_npu(value) and value.numel()]
    found, still_open = set(), list[tuple[range, int]]()
    for memory, index in sorted(spans, key=lambda it: it[0].start):
        still_open = [it for it in still_open if it[0].stop > memory.start]
        found |= {(earlier, index, memory.start - other.start) for other, earlier in still_open}
        still_open.append((memory, index))
    return found


class AtTracedOffsets:
    """A trace places views of a mutated input by their offset in its storage. This moves the input to match."""

    def __init__(self, run: Callable[[list[Any]], Any], module: GraphModule, mutated: Collection[int]) -> None:
        traced = [node.meta.get("val") for node in module.graph.find_nodes(op="placeholder")]
        offsets = {index: traced[index].storage_offset() for index in mutated}
        self._offsets = {index: offset for index, offset in offsets.items() if isinstance(offset, int)}
        self._run, self._lock = run, threading.Lock()
        self._stand_ins: dict[int, torch.Tensor] = {}

    @torch.no_grad()
    def __call__(self, inputs: list[Any]) -> Any:
        moved = {index: inputs[index] for index, at in self._offsets.items() if inputs[index].storage_offset() != at}
        with self._lock:
            stand_ins = {index: self._stand_in(index, tensor).copy_(tensor) for index, tensor in moved.items()}
            outputs = self._run([stand_ins.get(index, value) for index, value in enumerate(inputs)])
            for index, tensor in moved.items():
                tensor.copy_(stand_ins[index])
        return outputs

    def _stand_in(self, index: int, tensor: torch.Tensor) -> torch.Tensor:
        known = self._stand_ins.get(index)
        if known is None or (known.shape, known.stride()) != (tensor.shape, tensor.stride()):
            self._stand_ins[index] = buffer_like(tensor, self._offsets[index])
        return self._stand_ins[index]
