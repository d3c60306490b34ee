"""torchair's compile cache, and its "gears", which list the sizes that a dimension will take."""

from collections.abc import Mapping, Sequence

import torch

from ascendc.backends import readable_cache

from ._cache_compiler import cache_compile

__all__ = ["cache_compile", "readable_cache", "set_dim_gears"]


def set_dim_gears(t: torch.Tensor, dim_gears: Mapping[int, Sequence[int]]) -> None:
    """Marks those dimensions as dynamic. A card compiles each size, but here one trace serves them all."""
    for dim, sizes in dim_gears.items():
        if not isinstance(dim, int) or not -t.dim() <= dim < t.dim():
            raise AssertionError(f"A tensor of shape {tuple(t.shape)} has no dimension {dim!r} to give gears to.")
        is_list = isinstance(sizes, list | tuple) and all(type(size) is int and size > 0 for size in sizes)
        if not is_list or not 2 <= len(set(sizes)) <= 100:
            raise AssertionError(f"The gears of dimension {dim} must be 2 to 100 positive ints, but got {sizes!r}.")
    for dim in dim_gears:
        torch._dynamo.maybe_mark_dynamic(t, dim % t.dim())
    gears = {dim % t.dim(): sorted(set(sizes)) for dim, sizes in dim_gears.items()}
    t.dim_gears = {**getattr(t, "dim_gears", {}), **gears}  # type: ignore[attr-defined]
