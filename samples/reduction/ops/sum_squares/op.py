"""Declares an op that launches two kernels, which share a workspace, and gives it a backward pass."""

from pathlib import Path

import torch

import ascendc

kernels = ascendc.load(Path(__file__).with_name("kernel.asc"))


@ascendc.op("reduction_sample::sum_squares", dtypes=(torch.float32, torch.float16, torch.bfloat16))
def sum_squares(x: torch.Tensor) -> torch.Tensor:
    """The sum of x * x over all elements, as a float32 scalar."""
    return x.new_empty((), dtype=torch.float32)


@sum_squares.launch
def _(total, x):
    platform = ascendc.platform()
    # The final kernel keeps 32 bytes per block in UB, the core's local memory. On a GPU the platform advises thousands
    # of blocks, which would not fit.
    blocks = min(platform.blocks, platform.ub_bytes // 2 // 32)
    tiling = kernels.struct("Tiling")(length=x.numel(), tile=platform.tile_bytes // 4, blocks=blocks)
    workspace = ascendc.workspace(32 * blocks)
    kernels.sum_squares_partial.of(x.dtype)[blocks](x, workspace, tiling)
    kernels.sum_squares_final[1](workspace, total, tiling)


def _save(ctx, inputs, output):
    ctx.save_for_backward(*inputs)


def _backward(ctx, grad):
    (x,) = ctx.saved_tensors
    return (2 * grad * x.float()).to(x.dtype)


sum_squares.register_autograd(_backward, setup_context=_save)


@sum_squares.reference
def _(x):
    return x.float().square().sum()


@sum_squares.samples
def _(make, shape):
    yield (make(shape),)
