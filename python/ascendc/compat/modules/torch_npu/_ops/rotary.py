"""torch_npu's ops for rotary position embeddings."""

import torch

from . import define, shipped


@define("npu_rotary_mul(Tensor self, Tensor r1, Tensor r2, str rotary_mode='half', Tensor? rotate=None) -> Tensor")
def _rotary_mul(
    x: torch.Tensor, r1: torch.Tensor, r2: torch.Tensor, rotary_mode: str = "half", rotate: torch.Tensor | None = None
) -> torch.Tensor:
    if rotate is None:
        return shipped("rotary_mul")(x, r1, r2, rotary_mode)
    if rotate.shape != x.shape[-1:] * 2:
        raise RuntimeError(
            f"npu_rotary_mul: argument 'rotate' must be square, with the size of the last dimension of "
            f"{list(x.shape)}, but got {list(rotate.shape)}."
        )
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    return (wide * r1 + (wide @ rotate.to(wide.dtype)) * r2).to(x.dtype)
