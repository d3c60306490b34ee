"""Checks values, gradients and graph capture against a reference in plain PyTorch."""

from pathlib import Path

import pytest

from ascendc.testing import check_op, find_ops


@pytest.mark.parametrize("op", find_ops(Path(__file__).parents[1]), ids=lambda op: op.name)
def test_op(op):
    check_op(op)
