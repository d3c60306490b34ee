"""Declares an op that writes to one of its arguments."""

from pathlib import Path

import torch

import ascendc

kernels = ascendc.load(Path(__file__).with_name("kernel.asc"))


@ascendc.op("inplace_sample::add_into", dtypes=(torch.float32, torch.float16), mutates=("target",))
def add_into(target: torch.Tensor, x: torch.Tensor, alpha: float = 1.0) -> None:
    """target += x * alpha. There is no output to allocate, so this only checks the arguments."""
    if x.dtype != target.dtype or x.shape != target.shape:
        raise RuntimeError(
            f"add_into: argument 'x' must match target, {target.dtype} {list(target.shape)}, "
            f"but got {x.dtype} {list(x.shape)}."
        )


@add_into.launch
def _(target, x, alpha):
    platform = ascendc.platform()
    kernels.add_into_kernel.of(x.dtype)[platform.blocks](target, x, x.numel(), alpha, platform.tile_bytes)


@add_into.reference
def _(target, x, alpha=1.0):
    target += x * alpha


@add_into.samples
def _(make, shape):
    yield make(shape), make(shape), 0.5
