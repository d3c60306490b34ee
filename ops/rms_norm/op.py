from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

import ascendc

kernels = ascendc.load(Path(__file__).with_name("kernel.asc"))


@ascendc.op("ascendc_ops::ascendc_rms_norm", dtypes=(torch.float32, torch.float16, torch.bfloat16))
def rms_norm(x: torch.Tensor, weight: torch.Tensor, eps: float = 1e-6) -> tuple[torch.Tensor, torch.Tensor]:
    """Normalises over the weight's dimensions. Returns y, and rstd in float32 with those dimensions kept as 1."""
    if weight.dtype not in (x.dtype, torch.float32):
        raise RuntimeError(
            f"ascendc_rms_norm: argument 'weight' must have x's dtype, {x.dtype}, or float32, but got {weight.dtype}."
        )
    if x.shape[-weight.dim() :] != weight.shape:
        raise RuntimeError(
            f"ascendc_rms_norm: argument 'weight' must have the shape of the last dimensions of x, {list(x.shape)}, "
            f"but got {list(weight.shape)}."
        )
    rstd_shape = (*x.shape[: x.dim() - weight.dim()], *[1] * weight.dim())
    return torch.empty_like(x), x.new_empty(rstd_shape, dtype=torch.float32)


@rms_norm.launch
def _(y: torch.Tensor, rstd: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, eps: float) -> None:
    platform = ascendc.platform()
    kernel = kernels.rms_norm.of(x.dtype, weight.dtype)
    kernel[platform.blocks](x, weight, y, rstd, rstd.numel(), weight.numel(), eps, platform.tile_bytes)


def _save_for_backward(ctx: Any, inputs: tuple[Any, ...], output: tuple[torch.Tensor, torch.Tensor]) -> None:
    ctx.save_for_backward(inputs[0], inputs[1], output[1])


def _backward(ctx: Any, grad_y: torch.Tensor, grad_rstd: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
    x, weight, rstd = ctx.saved_tensors
    normalised, grad_y = x.float() * rstd, grad_y.float()
    grad_x = grad_weight = None
    if ctx.needs_input_grad[0]:
        grad_normalised = grad_y * weight
        through_rstd = (grad_normalised * normalised).sum_to_size(rstd.shape) + grad_rstd * rstd
        grad_x = (rstd * (grad_normalised - normalised * (through_rstd / weight.numel()))).to(x.dtype)
    if ctx.needs_input_grad[1]:
        grad_weight = (grad_y * normalised).sum_to_size(weight.shape).to(weight.dtype)
    return grad_x, grad_weight, None


rms_norm.register_autograd(_backward, setup_context=_save_for_backward)


@rms_norm.reference
def _(x: torch.Tensor, weight: torch.Tensor, eps: float = 1e-6) -> tuple[torch.Tensor, torch.Tensor]:
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    rstd = (wide.square().mean(tuple(range(-weight.dim(), 0)), keepdim=True) + eps).rsqrt()
    return (wide * rstd * weight).to(x.dtype), rstd


@rms_norm.samples
def _(make: Callable[..., torch.Tensor], shape: tuple[int, ...]) -> Iterator[tuple[Any, ...]]:
    yield make(shape), make(shape[-1:]), 1e-6
    yield make(shape), make(shape[-2:], dtype=torch.float32), 1e-3
