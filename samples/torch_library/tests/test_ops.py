"""Checks values, gradients and graph capture against a reference in plain PyTorch."""

import torch
import torch_library_sample  # noqa: F401

from ascendc.testing import check_op


def samples(make, shape):
    yield (make(shape),)


def test_op():
    op = torch.ops.torch_library_sample.negate
    check_op(op, reference=torch.neg, samples=samples, dtypes=(torch.float32, torch.float16))
