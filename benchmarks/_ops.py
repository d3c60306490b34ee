"""Every shipped op of the vector unit, with inputs and the same in plain PyTorch."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.nn import functional as F


class Case(NamedTuple):
    op: str
    inputs: tuple[torch.Tensor, ...]
    plain: Callable[..., Any]
    elements_moved: int  # The fewest elements that any implementation reads and writes.

    @property
    def shipped(self) -> Callable[..., Any]:
        return getattr(torch.ops.ascendc_ops, f"ascendc_{self.op}")


def _rms_norm(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return F.rms_norm(x, weight.shape, weight, 1e-6)


def _add_rms_norm(x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor) -> tuple[torch.Tensor, ...]:
    total = x + residual
    return _rms_norm(total, weight), total


def _adaln(x: torch.Tensor, scale: torch.Tensor, shift: torch.Tensor) -> torch.Tensor:
    return F.layer_norm(x, scale.shape) * (1 + scale) + shift


def _swiglu(x: torch.Tensor) -> torch.Tensor:
    gate, up = x.chunk(2, -1)
    return F.silu(gate) * up


def _rotary_mul(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat([-second, first], -1) * sin


def _trig(x: torch.Tensor, sin: torch.Tensor, cos: torch.Tensor) -> torch.Tensor:
    sin.copy_(x.sin())
    cos.copy_(x.cos())
    return x.tan()


def cases(rows: int, width: int, dtype: torch.dtype, device: str) -> dict[str, Case]:
    """Each op's result has this shape. The values are the same on every device."""
    generator = torch.Generator().manual_seed(0)

    def make(*shape: int) -> torch.Tensor:
        return torch.randn(shape, generator=generator).to(device, dtype)

    x, y, row, size = make(rows, width), make(rows, width), make(width), rows * width
    gates_and_ups, slots = torch.cat([x, y], -1), torch.randperm(rows, generator=generator).to(device)
    written = torch.empty_like(x), torch.empty_like(x)
    every = [
        Case("add", (x, y), torch.add, 3 * size),
        Case("rms_norm", (x, row), _rms_norm, 2 * size),
        Case("swiglu", (gates_and_ups,), _swiglu, 3 * size),
        Case("softmax", (x,), lambda x: x.softmax(-1), 2 * size),
        Case("gelu", (x,), lambda x: F.gelu(x, approximate="tanh"), 2 * size),
        Case("add_rms_norm", (x, y, row), _add_rms_norm, 4 * size),
        Case("adaln", (x, row, row.flip(0)), _adaln, 2 * size),
        Case("rotary_mul", (x, row, row.flip(0)), _rotary_mul, 2 * size),
        Case("trig", (x, *written), _trig, 4 * size),
        Case("cache_write", (x, slots, written[0]), lambda x, slots, cache: cache.index_copy_(0, slots, x), 2 * size),
    ]
    return {case.op: case for case in every}
