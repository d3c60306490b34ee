"""Inputs that every op has to get right."""

import torch

FLOATS = [torch.float32, torch.float16, torch.bfloat16]
# Empty, one element, odd, around a tile's edge, around the widest row that fits UB, and wider than UB.
SHAPES = [
    (),
    (0,),
    (3, 0),
    (0, 5),
    (1,),
    (7,),
    (3, 5, 33),
    (2047,),
    (2, 2049),
    (130, 8),
    (3, 6720),
    (2, 6721),
    (3, 50_001),
]


def make(shape, dtype=torch.float32, low=-2, high=2):
    return torch.testing.make_tensor(shape, dtype=dtype, device="npu", low=low, high=high)


def dense(tensor):
    return tensor


def offset(tensor):
    """The same values, three elements into a storage and so not on a 32-byte boundary."""
    return tensor.new_zeros(tensor.numel() + 3)[3:].view(tensor.shape).copy_(tensor)


def strided(tensor):
    return tensor.new_zeros(*tensor.shape, 2)[..., 1].copy_(tensor)


def transposed(tensor):
    return tensor.mT.contiguous().mT if tensor.dim() > 1 else tensor


LAYOUTS = [dense, offset, strided, transposed]
