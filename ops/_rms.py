"""The Python that rms_norm and add_rms_norm share, as their kernels share rms.h."""

import torch

from ._checks import argument_error, require_x_dtype_or_float32
from ._precision import gradient_for, widened


def allocate(op: str, x: torch.Tensor, weight: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    require_x_dtype_or_float32(op, "weight", weight, x)
    if x.shape[-weight.dim() :] != weight.shape:
        rule = f"have the shape of the last dimensions of x, {list(x.shape)}"
        raise argument_error(op, "weight", rule, list(weight.shape))
    rstd_shape = (*x.shape[: x.dim() - weight.dim()], *[1] * weight.dim())
    return torch.empty_like(x), x.new_empty(rstd_shape, dtype=torch.float32)


def reference(x: torch.Tensor, weight: torch.Tensor, eps: float) -> tuple[torch.Tensor, torch.Tensor]:
    wide = widened(x)
    rstd = (wide.square().mean(tuple(range(-weight.dim(), 0)), keepdim=True) + eps).rsqrt()
    return (wide * rstd * weight).to(x.dtype), rstd


def input_gradient(
    x: torch.Tensor, weight: torch.Tensor, rstd: torch.Tensor, grad_y: torch.Tensor, grad_rstd: torch.Tensor
) -> torch.Tensor:
    """The result is in float32, so that the caller can add to it before rounding."""
    normalised, grad_normalised = x * rstd, widened(grad_y) * weight
    through_rstd = (grad_normalised * normalised).sum_to_size(rstd.shape) + grad_rstd * rstd
    return rstd * (grad_normalised - normalised * (through_rstd / weight.numel()))


def weight_gradient(x: torch.Tensor, weight: torch.Tensor, rstd: torch.Tensor, grad_y: torch.Tensor) -> torch.Tensor:
    return gradient_for(weight, x * rstd * grad_y)
