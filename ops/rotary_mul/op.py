"""Rotary position embedding."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

import ascendc

from .. import _tables
from .._blocks import blocks_and_tile_bytes
from .._checks import FLOATS, require_choice, require_even_width, require_x_dtype_or_float32
from .._precision import gradient_for, widened

kernels = ascendc.load(Path(__file__).with_name("kernel.asc"))

MODES = ("half", "interleave")


@ascendc.op("ascendc_ops::ascendc_rotary_mul", dtypes=FLOATS, strided=("cos", "sin"))
def rotary_mul(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor, mode: str = "half") -> torch.Tensor:
    """x * cos + rotated(x) * sin, where rotating turns (a, b) into (-b, a). `mode` pairs halves or neighbours."""
    require_choice("ascendc_rotary_mul", "mode", mode, MODES)
    require_even_width("ascendc_rotary_mul", x)
    for name, table in (("cos", cos), ("sin", sin)):
        require_x_dtype_or_float32("ascendc_rotary_mul", name, table, x)
        if not _tables.broadcasts_to(table.shape, x.shape):
            raise RuntimeError(
                f"ascendc_rotary_mul: argument '{name}' must broadcast to x's shape, {list(x.shape)}, but got "
                f"{list(table.shape)}. Give it x's last dimension, and a size of 1 in those that share it."
            )
    return torch.empty_like(x)


@rotary_mul.launch
def _(y: torch.Tensor, x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor, mode: str) -> None:
    width, (blocks, tile_bytes) = x.shape[-1], blocks_and_tile_bytes(x)
    (cos, sin), repetition = _tables.lay_out(x, cos, sin)
    kernel = kernels.rotary_mul.of(x.dtype, cos.dtype, mode == "interleave")[blocks]
    kernel(x, cos, sin, y, x.numel() // width, width, *repetition, tile_bytes)


def _rotated(x: torch.Tensor, mode: str) -> torch.Tensor:
    pairs = x.shape[-1] // 2
    shape, dim = ((2, pairs), -2) if mode == "half" else ((pairs, 2), -1)
    first, second = x.unflatten(-1, shape).unbind(dim)
    return torch.stack([-second, first], dim).flatten(-2)


def _save_for_backward(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    x, cos, sin, ctx.mode = inputs
    ctx.save_for_backward(x if cos.requires_grad or sin.requires_grad else None, cos, sin)


def _backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
    x, cos, sin = ctx.saved_tensors
    grad_x = grad_cos = grad_sin = None
    if ctx.needs_input_grad[0]:
        # The gradient is the same op, with each sine negated and swapped with the other sine of its pair.
        rows_of_sin = sin.expand(*sin.shape[:-1], grad.shape[-1])
        swapped = _rotated(rows_of_sin, ctx.mode) * _rotated(grad.new_ones(grad.shape[-1]), ctx.mode)
        grad_x = rotary_mul(grad, cos, -swapped, ctx.mode)
    if ctx.needs_input_grad[1]:
        grad_cos = gradient_for(cos, widened(grad) * x)
    if ctx.needs_input_grad[2]:
        grad_sin = gradient_for(sin, widened(grad) * _rotated(x, ctx.mode))
    return grad_x, grad_cos, grad_sin, None


rotary_mul.register_autograd(_backward, setup_context=_save_for_backward)


@rotary_mul.reference
def _(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor, mode: str = "half") -> torch.Tensor:
    wide = widened(x)
    return (wide * widened(cos) + _rotated(wide, mode) * widened(sin)).to(x.dtype)


@rotary_mul.samples
def _(make: Callable[..., torch.Tensor], shape: tuple[int, ...]) -> Iterator[tuple[Any, ...]]:
    shape = (*shape[:-1], 2 * shape[-1])
    yield make(shape), make(shape[-1:]), make(shape[-1:]), "half"
    yield make(shape), make(shape[-2:], dtype=torch.float32), make(shape[-2:], dtype=torch.float32), "interleave"
