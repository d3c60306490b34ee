"""A linear layer, with its bias and its activation in the same kernel."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional as F

import ascendc

from .._blocks import mixed_blocks_and_workspace
from .._checks import FLOATS, argument_error, require_choice, require_dtype_of
from .._precision import gradient_for, widened

kernels = ascendc.load(Path(__file__).with_name("kernel.asc"))

ACTIVATIONS: dict[str, Callable[..., torch.Tensor]] = {
    "none": torch.positive,
    "relu": F.relu,
    "gelu": F.gelu,
    "silu": F.silu,
}
# Rows and columns. The largest panel's sums fill the cube core's accumulator, L0C.
PANELS = (128, 256), (128, 128), (64, 128), (64, 64)
# With more than this many panels, smaller ones gain nothing.
PLENTY_OF_PANELS = 64


@ascendc.op("ascendc_ops::ascendc_linear", dtypes=FLOATS)
def linear(
    x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None, activation: str = "none"
) -> torch.Tensor:
    """activation(x @ weight.T + bias). "gelu" is the exact form."""
    op = "ascendc_linear"
    require_choice(op, "activation", activation, list(ACTIVATIONS))
    require_dtype_of(op, "weight", weight, "x", x)
    if x.dim() == 0 or x.shape[-1] >= 2**31:
        raise argument_error(op, "x", "have a last dimension, of size below 2**31", list(x.shape))
    if weight.dim() not in (1, 2) or weight.shape[-1] != x.shape[-1]:
        raise argument_error(op, "weight", f"have the shape [n, {x.shape[-1]}] or [{x.shape[-1]}]", list(weight.shape))
    if bias is not None:
        require_dtype_of(op, "bias", bias, "x", x)
        if bias.shape != weight.shape[:-1]:
            raise argument_error(op, "bias", f"have the shape {list(weight.shape[:-1])}", list(bias.shape))
    return x.new_empty(x.shape[:-1] + weight.shape[:-1])


@linear.launch
def _(y: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None, activation: str) -> None:
    n, k = weight.shape[0] if weight.dim() == 2 else 1, x.shape[-1]
    m = y.numel() // n
    rows, columns = _panel_for(m, n)
    blocks, workspace = mixed_blocks_and_workspace(-(-m // rows) * -(-n // columns), 4 * rows * columns)
    tiling = ascendc.matmul_tiling(rows, columns, max(k, 1), x.dtype, transpose_b=True, out_dtype=torch.float32)
    kernel = kernels.linear.of(x.dtype)
    kernel[blocks](x, weight, bias, y, workspace, m, n, k, list(ACTIVATIONS).index(activation), tiling)


def _panel_for(m: int, n: int) -> tuple[int, int]:
    """A larger one reads less memory, so a smaller one pays only to fill a platform with more cores than the chip."""
    platform = ascendc.platform()
    wanted = PLENTY_OF_PANELS if platform.blocks > platform.vector_cores else 0
    return next(((rows, columns) for rows, columns in PANELS if -(-m // rows) * -(-n // columns) > wanted), PANELS[-1])


def _sums(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    product = F.linear(widened(x), widened(weight))
    return product if bias is None else product + bias


def _save_for_backward(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    ctx.save_for_backward(*inputs[:3])
    ctx.activation = inputs[3]


def _slope(activation: str, sums: torch.Tensor) -> torch.Tensor:
    if activation == "relu":
        return sums > 0
    if activation == "gelu":
        return torch.ops.aten.gelu_backward(torch.ones_like(sums), sums)
    sigmoid = sums.sigmoid()
    return sigmoid + sigmoid * (1 - sigmoid) * sums


def _backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
    x, weight, bias = ctx.saved_tensors
    grad = widened(grad)
    if ctx.activation != "none":
        grad = grad * _slope(ctx.activation, _sums(x, weight, bias))
    m, n, k = math.prod(x.shape[:-1]), math.prod(weight.shape[:-1]), x.shape[-1]
    grad_x = grad_weight = grad_bias = None
    if ctx.needs_input_grad[0]:
        grad_x = (grad.reshape(m, n) @ widened(weight).reshape(n, k)).view(x.shape).to(x.dtype)
    if ctx.needs_input_grad[1]:
        grad_weight = (grad.reshape(m, n).T @ widened(x).reshape(m, k)).view(weight.shape).to(x.dtype)
    if bias is not None and ctx.needs_input_grad[2]:
        grad_bias = gradient_for(bias, grad)
    return grad_x, grad_weight, grad_bias, None


linear.register_autograd(_backward, setup_context=_save_for_backward)


@linear.reference
def _(
    x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None, activation: str = "none"
) -> torch.Tensor:
    return ACTIVATIONS[activation](_sums(x, weight, bias)).to(x.dtype)


@linear.samples
def _(make: Callable[..., torch.Tensor], shape: tuple[int, ...]) -> Iterator[tuple[Any, ...]]:
    *rows, size = shape
    # Keeps the sums near 1, where the activations bend.
    limit = max(size, 1) ** -0.5
    yield make(shape), make((5, size), low=-limit, high=limit), make(5), "gelu"
    yield make(shape), make((3, size), low=-limit, high=limit), None, "none"
    yield make((*rows, 9)), make((size, 9), low=-0.5, high=0.5), make(size), "silu"
    yield make((size, 2)), make((math.prod(rows), 2)), None, "relu"
    if size == 0:  # The result is the bias alone, in several panels.
        yield make((10, 0)), make((600, 0)), make(600), "none"
