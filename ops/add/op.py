"""Elementwise addition. This is the simplest of the shipped ops."""

from collections.abc import Callable, Iterator
from pathlib import Path

import torch

import ascendc

from .._blocks import blocks_and_tile_bytes
from .._checks import FLOATS, require_alike

kernels = ascendc.load(Path(__file__).with_name("kernel.asc"))


@ascendc.op("ascendc_ops::ascendc_add", dtypes=(*FLOATS, torch.int32))
def add(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """a + b, with no broadcasting."""
    require_alike("ascendc_add", "b", b, "a", a)
    return torch.empty_like(a)


@add.launch
def _(out: torch.Tensor, a: torch.Tensor, b: torch.Tensor) -> None:
    blocks, tile_bytes = blocks_and_tile_bytes(a)
    kernels.add.of(a.dtype)[blocks](a, b, out, a.numel(), tile_bytes)


@add.register_autograd
def _(ctx: object, grad: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return grad, grad


@add.reference
def _(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return a + b


@add.samples
def _(make: Callable[..., torch.Tensor], shape: tuple[int, ...]) -> Iterator[tuple[torch.Tensor, ...]]:
    yield make(shape), make(shape)
