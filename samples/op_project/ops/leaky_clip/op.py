"""Declares the op to PyTorch, around the operator project in this folder."""

import math
from pathlib import Path

import torch

import ascendc

project = ascendc.load_project(Path(__file__).parent)


@ascendc.op("op_project_sample::leaky_clip", dtypes=(torch.float32, torch.float16))
def leaky_clip(x: torch.Tensor, slope: float, ceiling: float | None = None) -> torch.Tensor:
    """A leaky ReLU, limited to `ceiling` if that is given."""
    return torch.empty_like(x)


@leaky_clip.launch
def _(y, x, slope, ceiling):
    # This runs the tiling function in op_host/, and then the kernel that it picks.
    project.LeakyClip(x.detach(), slope, math.inf if ceiling is None else ceiling, out=y)


@leaky_clip.reference
def _(x, slope, ceiling=None):
    y = torch.nn.functional.leaky_relu(x, slope)
    return y if ceiling is None else y.clamp(max=ceiling)


@leaky_clip.samples
def _(make, shape):
    yield make(shape), 0.125, None
    yield make(shape, low=-10, high=10), 0.5, 6.0
