"""Helps references and backward passes compute as the kernels do: in at least float32, rounding once at the end."""

import torch


def widened(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def gradient_for(tensor: torch.Tensor, gradient: torch.Tensor) -> torch.Tensor:
    """Sums over the dimensions in which `tensor` was broadcast, and only then rounds to its dtype."""
    return gradient.sum_to_size(tensor.shape).to(tensor.dtype)
