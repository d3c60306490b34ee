"""A residual addition followed by RMSNorm, in one kernel."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

import ascendc

from .. import _rms
from .._blocks import blocks_and_tile_bytes
from .._checks import FLOATS, require_alike

kernels = ascendc.load(Path(__file__).with_name("kernel.asc"))


@ascendc.op("ascendc_ops::ascendc_add_rms_norm", dtypes=FLOATS)
def add_rms_norm(
    x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float = 1e-6
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Returns (y, rstd, sum). y and rstd come from the rounded sum, and equal rms_norm(x + residual) bit for bit."""
    require_alike("ascendc_add_rms_norm", "residual", residual, "x", x)
    return *_rms.allocate("ascendc_add_rms_norm", x, weight), torch.empty_like(x)


@add_rms_norm.launch
def _(
    y: torch.Tensor,
    rstd: torch.Tensor,
    total: torch.Tensor,
    x: torch.Tensor,
    residual: torch.Tensor,
    weight: torch.Tensor,
    eps: float,
) -> None:
    blocks, tile_bytes = blocks_and_tile_bytes(x)
    kernel = kernels.add_rms_norm.of(x.dtype, weight.dtype)
    kernel[blocks](x, residual, weight, y, rstd, total, rstd.numel(), weight.numel(), eps, tile_bytes)


def _save_for_backward(ctx: Any, inputs: tuple[Any, ...], output: tuple[torch.Tensor, ...]) -> None:
    ctx.save_for_backward(output[2], inputs[2], output[1])


def _backward(
    ctx: Any, grad_y: torch.Tensor, grad_rstd: torch.Tensor, grad_total: torch.Tensor
) -> tuple[torch.Tensor | None, ...]:
    total, weight, rstd = ctx.saved_tensors
    grad_term = grad_weight = None
    if any(ctx.needs_input_grad[:2]):
        grad_term = (_rms.input_gradient(total, weight, rstd, grad_y, grad_rstd) + grad_total).to(total.dtype)
    if ctx.needs_input_grad[2]:
        grad_weight = _rms.weight_gradient(total, weight, rstd, grad_y)
    return grad_term, grad_term, grad_weight, None


add_rms_norm.register_autograd(_backward, setup_context=_save_for_backward)


@add_rms_norm.reference
def _(x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float = 1e-6) -> tuple[torch.Tensor, ...]:
    total = x + residual
    return *_rms.reference(total, weight, eps), total


@add_rms_norm.samples
def _(make: Callable[..., torch.Tensor], shape: tuple[int, ...]) -> Iterator[tuple[Any, ...]]:
    yield make(shape), make(shape), make(shape[-1:]), 1e-6
