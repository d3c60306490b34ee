"""MindIE-SD's compile backend, over the fusions of ascendc-ops. Importing this brings the device up."""

import torch
import torch_npu  # noqa: F401

from ascendc.library._folders import load_shipped_op

from .compilation import CompilationConfig, MindieSDBackend

__all__ = ["CompilationConfig", "MindieSDBackend", "layernorm_scale_shift"]


def layernorm_scale_shift(
    layernorm: torch.nn.LayerNorm, x: torch.Tensor, scale: torch.Tensor, shift: torch.Tensor, fused: bool = True
) -> torch.Tensor:
    """`layernorm(x) * (1 + scale) + shift`, for x of (B, S, H) and `scale` and `shift` of (B, H) or (B, 1, H)."""
    scale, shift = (term[:, None] if term.dim() == 2 else term for term in (scale, shift))
    is_plain = not layernorm.elementwise_affine and len(layernorm.normalized_shape) == 1
    if fused and is_plain and not torch.compiler.is_compiling():  # A backend fuses the formula itself.
        return load_shipped_op("adaln")(x, scale, shift, layernorm.eps)
    return layernorm(x) * (1 + scale) + shift
