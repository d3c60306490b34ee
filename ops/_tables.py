"""Prepares tables for tables.h. A table is a small tensor, such as a cosine, that is broadcast over the rows of x."""

from collections.abc import Sequence
from typing import NamedTuple

import torch


class Repetition(NamedTuple):
    """How table rows map to the rows of x: x has rows [n][cycles][period][repeats], and a table has [n][period]."""

    cycles: int
    period: int
    repeats: int


def broadcasts_to(shape: Sequence[int], target: Sequence[int]) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size == wanted or size == 1 for size, wanted in pairs)


def lay_out(x: torch.Tensor, *tables: torch.Tensor) -> tuple[list[torch.Tensor], Repetition]:
    """Gives all the tables the same shape and dtype, with x's last size. A table is copied only if that requires it."""
    shape = [1] * (x.dim() - 1) + [x.shape[-1]]
    for table in tables:
        for dim in range(-table.dim(), -1):
            if table.stride(dim) != 0:  # An expanded dimension counts as size 1.
                shape[dim] = max(shape[dim], table.shape[dim])

    # From the innermost outwards, group the dimensions into runs: those that the tables lack (repeats), then have
    # (period), then lack (cycles). The tables are expanded over any dimensions beyond those three runs.
    runs, run = [1, 1, 1], 0
    for dim in reversed(range(x.dim() - 1)):
        if x.shape[dim] == 1:
            continue
        if run < len(runs) and (shape[dim] == 1) != (run % 2 == 0):
            run += 1
        if run < len(runs):
            runs[run] *= x.shape[dim]
        else:
            shape[dim] = x.shape[dim]
    repeats, period, cycles = runs

    dtype = x.dtype if all(table.dtype == x.dtype for table in tables) else torch.float32
    return [_dense(table, shape, dtype) for table in tables], Repetition(cycles, period, repeats)


def _dense(table: torch.Tensor, shape: list[int], dtype: torch.dtype) -> torch.Tensor:
    for dim in range(-table.dim(), 0):
        if table.shape[dim] > shape[dim]:
            table = table.narrow(dim, 0, 1)
    if table.numel() != torch.Size(shape).numel():
        table = table.expand(shape)
    return (table if table.dtype == dtype else table.to(dtype)).contiguous()
