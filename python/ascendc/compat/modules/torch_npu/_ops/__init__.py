"""`torch.ops.npu`: torch_npu's names and schemas for the shipped ops, with one module for each family.

They are composite ops, so autograd, Meta tensors and tracing all see the shipped op underneath.
"""

from . import activations, norms, rotary  # noqa: F401
from .registration import NAMES

__all__ = ["NAMES"]
