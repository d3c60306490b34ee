"""`torch.ops.npu`: upstream's names and schemas over the shipped ops, each of which is loaded at its first use.

They are composites, so autograd, Meta and tracing all see the shipped op underneath.
"""

from collections.abc import Callable
from typing import Any

import torch

_library = torch.library.Library("npu", "FRAGMENT")
NAMES: list[str] = []


def _define(schema: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        NAMES.append(_library.define(schema, tags=(torch.Tag.pt2_compliant_tag,)))
        _library.impl(NAMES[-1], function, "CompositeImplicitAutograd")
        return function

    return register


def _shipped(name: str) -> Callable[..., Any]:
    from ascendc.library._shipped import load_shipped_op  # Here, to keep the compiler out of `import torch_npu`.

    return load_shipped_op(name)


@_define("npu_rms_norm(Tensor self, Tensor gamma, float epsilon=1e-06) -> (Tensor, Tensor)")
def _rms_norm(x: torch.Tensor, gamma: torch.Tensor, epsilon: float = 1e-6) -> tuple[torch.Tensor, ...]:
    return _shipped("rms_norm")(x, gamma, epsilon)


@_define("npu_add_rms_norm(Tensor x1, Tensor x2, Tensor gamma, float epsilon=1e-06) -> (Tensor, Tensor, Tensor)")
def _add_rms_norm(
    x1: torch.Tensor, x2: torch.Tensor, gamma: torch.Tensor, epsilon: float = 1e-6
) -> tuple[torch.Tensor, ...]:
    return _shipped("add_rms_norm")(x1, x2, gamma, epsilon)


@_define("npu_swiglu(Tensor self, int dim=-1) -> Tensor")
def _swiglu(x: torch.Tensor, dim: int = -1) -> torch.Tensor:
    if not -x.dim() <= dim < x.dim():
        raise IndexError(f"npu_swiglu: dim {dim} is out of range for a tensor of shape {list(x.shape)}.")
    if x.shape[dim] % 2 != 0:
        raise RuntimeError(f"npu_swiglu: the size of dim {dim} must be even, but the shape is {list(x.shape)}.")
    shape = list(x.shape)
    shape[dim] //= 2
    # The halves of one dimension are also the halves of it and all later ones, taken together.
    y = _shipped("swiglu")(x.flatten(dim))
    return y if y.dim() == x.dim() else y.view(shape)


@_define("npu_rotary_mul(Tensor self, Tensor r1, Tensor r2, str rotary_mode='half', Tensor? rotate=None) -> Tensor")
def _rotary_mul(
    x: torch.Tensor, r1: torch.Tensor, r2: torch.Tensor, rotary_mode: str = "half", rotate: torch.Tensor | None = None
) -> torch.Tensor:
    if rotate is None:
        return _shipped("rotary_mul")(x, r1, r2, rotary_mode)
    if rotate.shape != x.shape[-1:] * 2:
        raise RuntimeError(
            f"npu_rotary_mul: argument 'rotate' must be square, with the size of the last dimension of "
            f"{list(x.shape)}, but got {list(rotate.shape)}."
        )
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    return (wide * r1 + (wide @ rotate.to(wide.dtype)) * r2).to(x.dtype)


@_define("fast_gelu(Tensor self) -> Tensor")
@_define("npu_fast_gelu(Tensor self) -> Tensor")
def _fast_gelu(x: torch.Tensor) -> torch.Tensor:
    return _shipped("gelu")(x, "sigmoid")


@_define("npu_gelu(Tensor self, *, str approximate='none') -> Tensor")
def _gelu(x: torch.Tensor, *, approximate: str = "none") -> torch.Tensor:
    if approximate not in ("none", "tanh"):
        raise RuntimeError(f"npu_gelu: argument 'approximate' must be 'none' or 'tanh', but got {approximate!r}.")
    return _shipped("gelu")(x, approximate)
