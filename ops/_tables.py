"""The host's side of tables.h: small tensors that are broadcast over the rows of x."""

from collections.abc import Sequence
from typing import NamedTuple

import torch


class Repetition(NamedTuple):
    """x has rows [any][cycles][period][repeats], and the tables have rows [any][period]."""

    cycles: int
    period: int
    repeats: int


def broadcasts_to(shape: Sequence[int], target: Sequence[int]) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size == wanted or size == 1 for size, wanted in pairs)


def lay_out(x: torch.Tensor, *tables: torch.Tensor) -> tuple[list[torch.Tensor], Repetition]:
    """Gives the tables one shape and dtype, and x's width. They are copied only where that takes it."""
    shape = [1] * (x.dim() - 1) + [x.shape[-1]]
    for table in tables:
        for dim in range(-table.dim(), -1):
            if table.stride(dim) != 0:  # A table that was expanded need not stay so.
                shape[dim] = max(shape[dim], table.shape[dim])

    # Outwards from the rows, the dimensions alternate between those that the tables lack and those that they have.
    stretches, stretch = [1, 1, 1], 0
    for dim in reversed(range(x.dim() - 1)):
        if x.shape[dim] == 1:
            continue
        if stretch < len(stretches) and (shape[dim] == 1) != (stretch % 2 == 0):
            stretch += 1
        if stretch < len(stretches):
            stretches[stretch] *= x.shape[dim]
        else:
            shape[dim] = x.shape[dim]
    repeats, period, cycles = stretches

    dtype = x.dtype if all(table.dtype == x.dtype for table in tables) else torch.float32
    return [_dense(table, shape, dtype) for table in tables], Repetition(cycles, period, repeats)


def _dense(table: torch.Tensor, shape: list[int], dtype: torch.dtype) -> torch.Tensor:
    for dim in range(-table.dim(), 0):
        if table.shape[dim] > shape[dim]:
            table = table.narrow(dim, 0, 1)
    if table.numel() != torch.Size(shape).numel():
        table = table.expand(shape)
    return (table if table.dtype == dtype else table.to(dtype)).contiguous()
