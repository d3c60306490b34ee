"""Writes rows into the slots of a cache, such as attention's keys and values."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

import ascendc

from .._checks import FLOATS, argument_error

kernels = ascendc.load(Path(__file__).with_name("kernel.asc"))


@ascendc.op("ascendc_ops::ascendc_cache_write", dtypes=FLOATS, mutates="cache", strided="cache")
def cache_write(values: torch.Tensor, slots: torch.Tensor, cache: torch.Tensor) -> None:
    """cache[slots[i]] = values[i]. A slot that is negative or past the end is skipped."""
    op = "ascendc_cache_write"
    if slots.dtype not in (torch.int32, torch.int64) or slots.dim() != 1:
        raise argument_error(op, "slots", "be a 1-d int32 or int64 tensor", f"{slots.dtype} of shape {[*slots.shape]}")
    if cache.dtype != values.dtype:
        raise argument_error(op, "values", f"have the cache's dtype, {cache.dtype}", values.dtype)
    if cache.dim() == 0:
        raise argument_error(op, "cache", "have a dimension of slots", "a 0-d tensor")
    if list(values.shape) != (shape := [*slots.shape, *cache.shape[1:]]):
        raise argument_error(op, "values", f"have one row of the cache for each slot, {shape}", list(values.shape))


@cache_write.launch
def _(values: torch.Tensor, slots: torch.Tensor, cache: torch.Tensor) -> None:
    if any(size > 1 and stride == 0 for size, stride in zip(cache.shape, cache.stride(), strict=True)):
        raise RuntimeError("ascendc_cache_write: argument 'cache' is expanded, so it overlaps itself. Pass a clone.")
    if values.untyped_storage().data_ptr() == cache.untyped_storage().data_ptr():
        values = values.clone()  # Otherwise one row could be overwritten before it is read.
    if values.numel():
        _write(values, slots, cache)


def _write(values: torch.Tensor, slots: torch.Tensor, cache: torch.Tensor) -> None:
    (width, _), *axes = _row_axes(cache)
    if len(axes) > 2:  # The kernel loops over at most two axes, so split off the outermost.
        for values_slice, cache_slice in zip(values.unbind(1), cache.unbind(1), strict=True):
            _write(values_slice.contiguous(), slots, cache_slice)
        return
    pieces, planes, *_ = *axes, (1, 0), (1, 0)
    platform, slot_stride = ascendc.platform(), cache.stride(0) * cache.element_size()
    owns_slots = platform.blocks <= platform.vector_cores
    kernel = kernels.cache_write.of(slots.dtype)[platform.blocks if owns_slots else min(platform.blocks, len(slots))]
    layout = len(slots), len(cache), slot_stride, *planes, *pieces, width
    kernel(values, slots, cache, *layout, platform.tile_bytes, owns_slots)


def _row_axes(cache: torch.Tensor) -> list[tuple[int, int]]:
    """A row of the cache as the fewest (size, stride in bytes), innermost first. The first is its contiguous run."""
    axes = [(cache.element_size(), 1)]
    for dim in range(cache.dim() - 1, 0, -1):
        size, stride = cache.shape[dim], cache.stride(dim) * cache.element_size()
        inner_size, inner_stride = axes[-1]
        if size == 1 or stride == inner_size * inner_stride:
            axes[-1] = size * inner_size, inner_stride
        else:
            axes.append((size, stride))
    return axes


@cache_write.reference
def _(values: torch.Tensor, slots: torch.Tensor, cache: torch.Tensor) -> None:
    is_kept = (slots >= 0) & (slots < cache.shape[0])
    cache[slots[is_kept]] = values[is_kept]


@cache_write.samples
def _(make: Callable[..., torch.Tensor], shape: tuple[int, ...]) -> Iterator[tuple[Any, ...]]:
    capacity = shape[0] + 3
    for dtype in (torch.int64, torch.int32):
        # The slots are all different, and some are out of range.
        slots = make((capacity + 4,), dtype=torch.float32).argsort()[: shape[0]].to(dtype) - 2
        yield make(shape), slots, make((capacity, *shape[1:]))
