"""SwiGLU, the gated activation of Llama-style models."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

import ascendc

from .._blocks import blocks_and_tile_bytes
from .._checks import FLOATS, require_even_width
from .._precision import widened

kernels = ascendc.load(Path(__file__).with_name("kernel.asc"))


@ascendc.op("ascendc_ops::ascendc_swiglu", dtypes=FLOATS)
def swiglu(x: torch.Tensor) -> torch.Tensor:
    """silu(gate) * up, where gate and up are the first and second halves of the last dimension."""
    require_even_width("ascendc_swiglu", x)
    return x.new_empty(*x.shape[:-1], x.shape[-1] // 2)


@swiglu.launch
def _(y: torch.Tensor, x: torch.Tensor) -> None:
    width, (blocks, tile_bytes) = y.shape[-1], blocks_and_tile_bytes(y)
    kernels.swiglu.of(x.dtype)[blocks](x, y, y.numel() // width, width, tile_bytes)


def _halves(x: torch.Tensor) -> tuple[torch.Tensor, ...]:
    return widened(x).unflatten(-1, (2, x.shape[-1] // 2)).unbind(-2)


def _save_for_backward(ctx: Any, inputs: tuple[torch.Tensor], output: torch.Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _backward(ctx: Any, grad: torch.Tensor) -> torch.Tensor:
    gate, up = _halves(*ctx.saved_tensors)
    sigmoid = gate.sigmoid()
    gated_grad = grad * sigmoid
    return torch.cat([gated_grad * (1 + gate * (1 - sigmoid)) * up, gated_grad * gate], -1).to(grad.dtype)


swiglu.register_autograd(_backward, setup_context=_save_for_backward)


@swiglu.reference
def _(x: torch.Tensor) -> torch.Tensor:
    gate, up = _halves(x)
    return (torch.nn.functional.silu(gate) * up).to(x.dtype)


@swiglu.samples
def _(make: Callable[..., torch.Tensor], shape: tuple[int, ...]) -> Iterator[tuple[torch.Tensor]]:
    yield (make((*shape[:-1], 2 * shape[-1]), low=-6, high=6),)
