"""RMSNorm, which scales each row by the reciprocal of its root mean square (rstd)."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

import ascendc

from .. import _rms
from .._blocks import blocks_and_tile_bytes
from .._checks import FLOATS

kernels = ascendc.load(Path(__file__).with_name("kernel.asc"))


@ascendc.op("ascendc_ops::ascendc_rms_norm", dtypes=FLOATS)
def rms_norm(x: torch.Tensor, weight: torch.Tensor, eps: float = 1e-6) -> tuple[torch.Tensor, torch.Tensor]:
    """Normalises over the weight's dimensions. Returns y, and rstd in float32 with those dimensions kept as 1."""
    return _rms.allocate("ascendc_rms_norm", x, weight)


@rms_norm.launch
def _(y: torch.Tensor, rstd: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, eps: float) -> None:
    blocks, tile_bytes = blocks_and_tile_bytes(x)
    kernel = kernels.rms_norm.of(x.dtype, weight.dtype)
    kernel[blocks](x, weight, y, rstd, rstd.numel(), weight.numel(), eps, tile_bytes)


def _save_for_backward(ctx: Any, inputs: tuple[Any, ...], output: tuple[torch.Tensor, torch.Tensor]) -> None:
    ctx.save_for_backward(inputs[0], inputs[1], output[1])


def _backward(ctx: Any, grad_y: torch.Tensor, grad_rstd: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
    x, weight, rstd = ctx.saved_tensors
    grad_x = grad_weight = None
    if ctx.needs_input_grad[0]:
        grad_x = _rms.input_gradient(x, weight, rstd, grad_y, grad_rstd).to(x.dtype)
    if ctx.needs_input_grad[1]:
        grad_weight = _rms.weight_gradient(x, weight, rstd, grad_y)
    return grad_x, grad_weight, None


rms_norm.register_autograd(_backward, setup_context=_save_for_backward)


@rms_norm.reference
def _(x: torch.Tensor, weight: torch.Tensor, eps: float = 1e-6) -> tuple[torch.Tensor, torch.Tensor]:
    return _rms.reference(x, weight, eps)


@rms_norm.samples
def _(make: Callable[..., torch.Tensor], shape: tuple[int, ...]) -> Iterator[tuple[Any, ...]]:
    yield make(shape), make(shape[-1:]), 1e-6
    yield make(shape), make(shape[-2:], dtype=torch.float32), 1e-3
