"""torchair's "gears" list the sizes that a dimension will take. A card compiles each; here one trace serves all."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ascendc.backends import _report


def set_dim_gears(t: torch.Tensor, dim_gears: Mapping[int, Sequence[int]]) -> None:
    """Marks those dimensions as dynamic."""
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


def copy_gears(real_inputs: Sequence[Any], example_inputs: Sequence[Any]) -> None:
    """Gives the fake tensors the gears of the real ones, and warns of a size that a card would refuse."""
    for real, example in zip(real_inputs, example_inputs, strict=True):
        if gears := getattr(real, "dim_gears", None):
            example.dim_gears = gears
            if any(real.shape[dim] not in sizes for dim, sizes in gears.items()):
                _report.warn(
                    f"An input of shape {tuple(real.shape)} is outside its gears {gears}. Add its sizes to them."
                )
