"""Sine, cosine and tangent in one kernel. It shows an op that both mutates arguments and returns a result."""

from collections.abc import Callable, Iterator
from pathlib import Path

import torch

import ascendc

from .._blocks import blocks_and_tile_bytes
from .._checks import FLOATS, require_alike

kernels = ascendc.load(Path(__file__).with_name("kernel.asc"))


@ascendc.op("ascendc_ops::ascendc_trig", dtypes=FLOATS, mutates=("out_sin", "out_cos"))
def trig(x: torch.Tensor, out_sin: torch.Tensor, out_cos: torch.Tensor) -> torch.Tensor:
    """Fills `out_sin` and `out_cos`, and returns the tangent."""
    require_alike("ascendc_trig", "out_sin", out_sin, "x", x)
    require_alike("ascendc_trig", "out_cos", out_cos, "x", x)
    return torch.empty_like(x)


@trig.launch
def _(tan: torch.Tensor, x: torch.Tensor, out_sin: torch.Tensor, out_cos: torch.Tensor) -> None:
    blocks, tile_bytes = blocks_and_tile_bytes(x)
    kernels.trig.of(x.dtype)[blocks](x, out_sin, out_cos, tan, x.numel(), tile_bytes)


@trig.reference
def _(x: torch.Tensor, out_sin: torch.Tensor, out_cos: torch.Tensor) -> torch.Tensor:
    out_sin.copy_(x.sin())
    out_cos.copy_(x.cos())
    return x.tan()


@trig.samples
def _(make: Callable[..., torch.Tensor], shape: tuple[int, ...]) -> Iterator[tuple[torch.Tensor, ...]]:
    yield make(shape, low=-10, high=10), make(shape), make(shape)
