"""Declares the op to PyTorch: its schema, its launch, and a reference and samples for testing it."""

from pathlib import Path

import torch

import ascendc

kernels = ascendc.load(Path(__file__).with_name("kernel.asc"))


@ascendc.op("elementwise_sample::scale", dtypes=(torch.float32, torch.float16))
def scale(x: torch.Tensor, factor: float) -> torch.Tensor:
    """Checks the arguments and allocates the output. The annotations give the op's schema."""
    return torch.empty_like(x)


@scale.launch
def _(y, x, factor):
    platform = ascendc.platform()
    kernels.scale_kernel.of(x.dtype)[platform.blocks](x, y, x.numel(), factor, platform.tile_bytes)


@scale.reference
def _(x, factor):
    return x * factor


@scale.samples
def _(make, shape):
    yield make(shape), 0.5
    yield make(shape, low=-100, high=100), -3.0
