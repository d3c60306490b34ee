"""torch_npu's activation functions."""

import torch

from . import define, shipped


@define("npu_swiglu(Tensor self, int dim=-1) -> Tensor")
def _swiglu(x: torch.Tensor, dim: int = -1) -> torch.Tensor:
    if not -x.dim() <= dim < x.dim():
        raise IndexError(f"npu_swiglu: dim {dim} is out of range for a tensor of shape {list(x.shape)}.")
    if x.shape[dim] % 2 != 0:
        raise RuntimeError(f"npu_swiglu: the size of dim {dim} must be even, but the shape is {list(x.shape)}.")
    shape = list(x.shape)
    shape[dim] //= 2
    # The shipped op splits the last dimension. Flattening from `dim` on keeps the two halves apart.
    y = shipped("swiglu")(x.flatten(dim))
    return y if y.dim() == x.dim() else y.view(shape)


@define("fast_gelu(Tensor self) -> Tensor")
@define("npu_fast_gelu(Tensor self) -> Tensor")
def _fast_gelu(x: torch.Tensor) -> torch.Tensor:
    return shipped("gelu")(x, "sigmoid")


@define("npu_gelu(Tensor self, *, str approximate='none') -> Tensor")
def _gelu(x: torch.Tensor, *, approximate: str = "none") -> torch.Tensor:
    if approximate not in ("none", "tanh"):
        raise RuntimeError(f"npu_gelu: argument 'approximate' must be 'none' or 'tanh', but got {approximate!r}.")
    return shipped("gelu")(x, approximate)
