"""GELU, either exact or in one of two approximations."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

import ascendc

from .._blocks import blocks_and_tile_bytes
from .._checks import FLOATS, require_choice
from .._precision import widened

kernels = ascendc.load(Path(__file__).with_name("kernel.asc"))

APPROXIMATIONS = ("none", "tanh", "sigmoid")
SIGMOID_SLOPE = 1.702


@ascendc.op("ascendc_ops::ascendc_gelu", dtypes=FLOATS)
def gelu(x: torch.Tensor, approximate: str = "tanh") -> torch.Tensor:
    """The same as torch's GELU for "none" and "tanh". With "sigmoid" it is x * sigmoid(1.702 x)."""
    require_choice("ascendc_gelu", "approximate", approximate, APPROXIMATIONS)
    return torch.empty_like(x)


@gelu.launch
def _(y: torch.Tensor, x: torch.Tensor, approximate: str) -> None:
    blocks, tile_bytes = blocks_and_tile_bytes(x)
    kernels.gelu.of(x.dtype)[blocks](x, y, x.numel(), APPROXIMATIONS.index(approximate), tile_bytes)


def _save_for_backward(ctx: Any, inputs: tuple[torch.Tensor, str], output: torch.Tensor) -> None:
    ctx.save_for_backward(inputs[0])
    ctx.approximate = inputs[1]


def _backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor, None]:
    (x,) = ctx.saved_tensors
    if ctx.approximate != "sigmoid":
        return torch.ops.aten.gelu_backward(grad, x, approximate=ctx.approximate), None
    sigmoid = (SIGMOID_SLOPE * widened(x)).sigmoid()
    # In this order no product overflows, however large x is.
    return (grad * (sigmoid + sigmoid * (1 - sigmoid) * x * SIGMOID_SLOPE)).to(x.dtype), None


gelu.register_autograd(_backward, setup_context=_save_for_backward)


@gelu.reference
def _(x: torch.Tensor, approximate: str = "tanh") -> torch.Tensor:
    if approximate != "sigmoid":
        return torch.nn.functional.gelu(x, approximate=approximate)
    wide = widened(x)
    return (wide * (SIGMOID_SLOPE * wide).sigmoid()).to(x.dtype)


@gelu.samples
def _(make: Callable[..., torch.Tensor], shape: tuple[int, ...]) -> Iterator[tuple[torch.Tensor, str]]:
    for approximate in ("tanh", "none", "sigmoid"):
        yield make(shape, low=-4, high=4), approximate
