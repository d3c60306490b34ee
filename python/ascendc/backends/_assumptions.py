"""Checks what a functional graph assumes about its inputs' memory, and runs a call eagerly if that does not hold."""

import functools
import types
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import torch
from torch.fx import GraphModule

from ascendc._errors import GraphError
from ascendc._tensors import extent_in_bytes
from ascendc.backends import _analysis, _aot, _dynamo, _report, _traced_memory

_Layout = tuple[tuple[int, ...], tuple[int, ...], int]  # The shape, the strides and the size of an element.
_MAX_WORK: Any = 100_000  # Bounds NumPy's search, since deciding whether two layouts overlap is hard in general.


class OverlapError(GraphError):
    """Raised before anything is computed. `with_eager_fallback` catches it."""


def with_eager_fallback(
    compile_module: Callable[[], Callable[..., Any]], module: GraphModule, title: str, eager_reason: str | None
) -> Callable[..., Any]:
    """Compiles Dynamo's graph, and keeps the original to run the calls that the compiled graph would get wrong.

    If there is an `eager_reason`, the original runs every call.
    """
    if _analysis.has_npu_tensors(module):
        _dynamo.guard_on_current_device()
    if eager_reason:
        _report.warn_fallback(title, "this graph eagerly", eager_reason)
        return module.forward
    addressed = _traced_memory.addressed_inputs(module)
    with _aot.assume_disjoint_inputs():
        compiled = compile_module()

    def call(*inputs: Any) -> Any:
        if addressed and not all(_fills_storage(inputs[index]) for index in addressed):
            reason = "it applies as_strided to an input that is only part of its storage"
        else:
            try:
                return compiled(*inputs)
            except OverlapError:
                reason = "an input that it mutates overlaps another input, or itself"
        _report.warn_fallback(title, "this call eagerly", reason)
        return module(*inputs)

    return call


def needs_eager_fallback(module: GraphModule, inputs: Sequence[Any], mutated: Collection[int]) -> bool:
    """Whether a program is unsafe without `with_eager_fallback`, for any inputs with the same `overlaps` as these."""
    return bool(mutated and (_traced_memory.addressed_inputs(module) or overlaps(inputs, mutated)))


def with_overlap_check(run: _aot.Boxed, mutated: Collection[int]) -> _aot.Boxed:
    """Rejects overlapping inputs, since in a functional graph a write to one input is not seen through another."""

    def call(inputs: list[Any]) -> Any:
        if overlaps(inputs, mutated):
            raise OverlapError(
                "This graph mutates an input that overlaps another input, or itself. Pass a clone of that input, or "
                'use torch.compile(backend="npugraph_ex"), which runs such a call eagerly.'
            )
        return run(inputs)

    return call if mutated else run


def overlaps(inputs: Sequence[Any], among: Collection[int] | None = None) -> list[tuple[int, int]]:
    """Returns each pair of positions whose tensors share a byte. A tensor may also overlap itself.

    Given `among`, it returns only the pairs that include one of those positions.
    """
    among = range(len(inputs)) if among is None else among
    pairs = [(index, index) for index in among if _may_repeat_elements(inputs[index])]
    starts = [(value.data_ptr(), index) for index, value in enumerate(inputs) if isinstance(value, torch.Tensor)]
    still_open, furthest = list[tuple[int, int]](), 0
    for start, index in sorted(starts):
        if not start:  # The tensor is empty, or has no memory of its own.
            continue
        if start < furthest:
            still_open = [(stop, earlier) for stop, earlier in still_open if stop > start]
            for _, earlier in still_open:
                if (earlier in among or index in among) and _share_bytes(inputs[earlier], inputs[index]):
                    pairs.append((min(earlier, index), max(earlier, index)))
        stop = start + extent_in_bytes(inputs[index])
        still_open.append((stop, index))
        furthest = max(furthest, stop)
    return sorted(pairs)


def _share_bytes(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Address ranges can overlap with no byte in common, as when queries and keys are split from one projection."""
    layouts = ((tuple(tensor.shape), tensor.stride(), tensor.element_size()) for tensor in (first, second))
    return _layouts_overlap(*layouts, second.data_ptr() - first.data_ptr())


@functools.lru_cache(maxsize=1024)
def _layouts_overlap(first: _Layout, second: _Layout, distance: int) -> bool:
    def array_at(address: int, layout: _Layout) -> np.ndarray:
        shape, strides, size = layout
        fields = {"shape": shape, "strides": tuple(size * stride for stride in strides), "typestr": f"|V{size}"}
        return np.asarray(types.SimpleNamespace(__array_interface__={**fields, "data": (address, True), "version": 3}))

    origin = abs(distance) + 1  # NumPy only compares these addresses, and reads nothing.
    try:
        return np.shares_memory(array_at(origin, first), array_at(origin + distance, second), _MAX_WORK)
    except np.exceptions.TooHardError:
        return True


def _may_repeat_elements(value: Any) -> bool:
    if not isinstance(value, torch.Tensor) or value.is_contiguous():
        return False
    last = 0
    for stride, size in sorted(zip(value.stride(), value.shape, strict=True)):
        if size > 1 and stride <= last:
            return True
        last += (size - 1) * stride
    return False


def _fills_storage(tensor: torch.Tensor) -> bool:
    return tensor.nbytes == tensor.untyped_storage().nbytes() and not _may_repeat_elements(tensor)
