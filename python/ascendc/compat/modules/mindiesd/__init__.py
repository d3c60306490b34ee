"""MindIE-SD's compile backend, over the fusions of ascendc-ops. Importing this brings the device up."""

import torch
import torch_npu  # noqa: F401

from ascendc.backends._fusion.operands import shipped

from .compilation import CompilationConfig, MindieSDBackend

__all__ = ["CompilationConfig", "MindieSDBackend", "layernorm_scale_shift"]


def layernorm_scale_shift(
    layernorm: torch.nn.LayerNorm, x: torch.Tensor, scale: torch.Tensor, shift: torch.Tensor, fused: bool = True
) -> torch.Tensor:
    """`layernorm(x) * (1 + scale) + shift`, for x of (B, S, H) and the others of (B, H) or (B, 1, H)."""
    scale, shift = (it[:, None] if it.dim() == 2 else it for it in (scale, shift))
    if fused and not layernorm.elementwise_affine and len(layernorm.normalized_shape) == 1:
        if not torch.compiler.is_compiling():  # There, the pattern below is fused.
            return shipped("adaln")(x, scale, shift, layernorm.eps)
    return layernorm(x) * (1 + scale) + shift
