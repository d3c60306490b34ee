from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

import ascendc

from .._checks import FLOATS

kernels = ascendc.load(Path(__file__).with_name("kernel.asc"))


@ascendc.op("ascendc_ops::ascendc_cache_write", dtypes=FLOATS, mutates="cache", strided="cache")
def cache_write(values: torch.Tensor, slots: torch.Tensor, cache: torch.Tensor) -> None:
    """cache[slots[i]] = values[i]. A slot that is negative or past the end is skipped."""
    if slots.dtype not in (torch.int32, torch.int64) or slots.dim() != 1:
        raise RuntimeError(
            f"ascendc_cache_write: argument 'slots' must be a 1-d int32 or int64 tensor, but got {slots.dtype} of "
            f"shape {list(slots.shape)}."
        )
    if cache.dtype != values.dtype:
        raise RuntimeError(
            f"ascendc_cache_write: argument 'values' must have the cache's dtype, {cache.dtype}, "
            f"but got {values.dtype}."
        )
    if cache.dim() == 0:
        raise RuntimeError(
            "ascendc_cache_write: argument 'cache' must have a dimension of slots, but got a 0-d tensor."
        )
    if values.shape != (*slots.shape, *cache.shape[1:]):
        raise RuntimeError(
            "ascendc_cache_write: argument 'values' must have one row of the cache for each slot, "
            f"{[*slots.shape, *cache.shape[1:]]}, but got {list(values.shape)}."
        )


@cache_write.launch
def _(values: torch.Tensor, slots: torch.Tensor, cache: torch.Tensor) -> None:
    if any(size > 1 and stride == 0 for size, stride in zip(cache.shape, cache.stride(), strict=True)):
        raise RuntimeError(
            "ascendc_cache_write: argument 'cache' is expanded, so its elements share memory. Pass a clone of it."
        )
    if values.untyped_storage().data_ptr() == cache.untyped_storage().data_ptr():
        values = values.clone()  # Otherwise one row could be overwritten before it is read.
    if values.numel():
        _write(values, slots, cache)


def _write(values: torch.Tensor, slots: torch.Tensor, cache: torch.Tensor) -> None:
    (width, _), *axes = _axes_of_a_row(cache)
    if len(axes) > 2:  # The kernel walks two.
        for values_slice, cache_slice in zip(values.unbind(1), cache.unbind(1), strict=True):
            _write(values_slice.contiguous(), slots, cache_slice)
        return
    pieces, planes, *_ = *axes, (1, 0), (1, 0)
    platform, slot_stride = ascendc.platform(), cache.stride(0) * cache.element_size()
    owns_slots = platform.blocks <= platform.vector_cores
    kernel = kernels.cache_write.of(slots.dtype)[platform.blocks if owns_slots else min(platform.blocks, len(slots))]
    layout = len(slots), len(cache), slot_stride, *planes, *pieces, width
    kernel(values, slots, cache, *layout, platform.tile_bytes, owns_slots)


def _axes_of_a_row(cache: torch.Tensor) -> list[tuple[int, int]]:
    """As few (size, stride in bytes) as describe it, innermost first. The first is the run of adjacent bytes."""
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
        # No two are equal, and some are out of range.
        slots = make((capacity + 4,), dtype=torch.float32).argsort()[: shape[0]].to(dtype) - 2
        yield make(shape), slots, make((capacity, *shape[1:]))
