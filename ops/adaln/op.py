"""Adaptive LayerNorm, as diffusion transformers use it."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

import ascendc

from .. import _tables
from .._blocks import blocks_and_tile_bytes
from .._checks import FLOATS, require_x_dtype_or_float32
from .._precision import gradient_for, widened

kernels = ascendc.load(Path(__file__).with_name("kernel.asc"))


@ascendc.op("ascendc_ops::ascendc_adaln", dtypes=FLOATS, strided=("scale", "shift"))
def adaln(x: torch.Tensor, scale: torch.Tensor, shift: torch.Tensor, eps: float = 1e-6) -> torch.Tensor:
    """layer_norm(x) * (1 + scale) + shift over the last dimension.

    The other dimensions of scale and shift line up with x's first ones, so (B, H) means (B, 1, H) for (B, S, H).
    """
    if x.dim() == 0:
        raise RuntimeError("ascendc_adaln: argument 'x' must have a dimension to normalise over, but got a 0-d tensor.")
    for name, table in (("scale", scale), ("shift", shift)):
        require_x_dtype_or_float32("ascendc_adaln", name, table, x)
        if table.shape[-1:] != x.shape[-1:] or not _tables.broadcasts_to(_aligned(table, x).shape, x.shape):
            raise RuntimeError(
                f"ascendc_adaln: argument '{name}' must end in x's last size, and each size before that must be 1 or "
                f"x's, counting from the front: (B, H) or (B, 1, H) for (B, S, H). x is {list(x.shape)}, but got "
                f"{list(table.shape)}."
            )
    return torch.empty_like(x)


def _aligned(table: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    while table.dim() < x.dim():
        table = table.unsqueeze(-2)
    return table


@adaln.launch
def _(y: torch.Tensor, x: torch.Tensor, scale: torch.Tensor, shift: torch.Tensor, eps: float) -> None:
    width, (blocks, tile_bytes) = x.shape[-1], blocks_and_tile_bytes(x)
    (scale, shift), repetition = _tables.lay_out(x, _aligned(scale, x), _aligned(shift, x))
    kernel = kernels.adaln.of(x.dtype, scale.dtype)[blocks]
    kernel(x, scale, shift, y, x.numel() // width, width, *repetition, eps, tile_bytes)


def _save_for_backward(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    *tensors, ctx.eps = inputs
    ctx.save_for_backward(*tensors)


def _backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
    x, scale, shift = ctx.saved_tensors
    grad = widened(grad)
    centred = _centred(_centred(widened(x)))  # The second pass removes the rounding of a large mean.
    rstd = (centred.square().mean(-1, keepdim=True) + ctx.eps).rsqrt()
    normalised = centred * rstd
    grad_x = grad_scale = grad_shift = None
    if ctx.needs_input_grad[0]:
        grad_normalised = grad * (1 + widened(_aligned(scale, x)))
        through_rstd = (grad_normalised * normalised).mean(-1, keepdim=True)
        grad_x = (rstd * (_centred(grad_normalised) - normalised * through_rstd)).to(x.dtype)
    if ctx.needs_input_grad[1]:
        grad_scale = gradient_for(_aligned(scale, x), grad * normalised).reshape(scale.shape)
    if ctx.needs_input_grad[2]:
        grad_shift = gradient_for(_aligned(shift, x), grad).reshape(shift.shape)
    return grad_x, grad_scale, grad_shift, None


def _centred(rows: torch.Tensor) -> torch.Tensor:
    return rows - rows.mean(-1, keepdim=True)


adaln.register_autograd(_backward, setup_context=_save_for_backward)


@adaln.reference
def _(x: torch.Tensor, scale: torch.Tensor, shift: torch.Tensor, eps: float = 1e-6) -> torch.Tensor:
    normalised = torch.nn.functional.layer_norm(widened(x), x.shape[-1:], eps=eps)
    return (normalised * (1 + widened(_aligned(scale, x))) + _aligned(shift, x)).to(x.dtype)


@adaln.samples
def _(make: Callable[..., torch.Tensor], shape: tuple[int, ...]) -> Iterator[tuple[Any, ...]]:
    per_batch = (*shape[:-2], shape[-1])
    yield make(shape), make(per_batch), make(per_batch), 1e-6
    yield make((2, *shape)), make((2, shape[-1])), make((2, *[1] * (len(shape) - 1), shape[-1])), 1e-3
