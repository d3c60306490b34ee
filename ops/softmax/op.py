"""Softmax, for rows of any length."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

import ascendc

from .._blocks import blocks_and_tile_bytes
from .._checks import FLOATS
from .._precision import widened

kernels = ascendc.load(Path(__file__).with_name("kernel.asc"))


@ascendc.op("ascendc_ops::ascendc_softmax", dtypes=FLOATS)
def softmax(x: torch.Tensor) -> torch.Tensor:
    """Normalises over the last dimension."""
    return torch.empty_like(x)


@softmax.launch
def _(y: torch.Tensor, x: torch.Tensor) -> None:
    blocks, tile_bytes = blocks_and_tile_bytes(x)
    width = x.shape[-1] if x.dim() else 1
    kernels.softmax.of(x.dtype)[blocks](x, y, x.numel() // width, width, tile_bytes)


def _save_for_backward(ctx: Any, inputs: tuple[torch.Tensor], output: torch.Tensor) -> None:
    ctx.save_for_backward(output)


def _backward(ctx: Any, grad: torch.Tensor) -> torch.Tensor:
    y, wide_grad = widened(*ctx.saved_tensors), widened(grad)
    return (y * (wide_grad - (wide_grad * y).sum(-1, keepdim=True))).to(grad.dtype)


softmax.register_autograd(_backward, setup_context=_save_for_backward)


@softmax.reference
def _(x: torch.Tensor) -> torch.Tensor:
    return x.softmax(-1)


@softmax.samples
def _(make: Callable[..., torch.Tensor], shape: tuple[int, ...]) -> Iterator[tuple[torch.Tensor]]:
    yield (make(shape),)
