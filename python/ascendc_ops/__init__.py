"""Importing this package brings the npu device up and registers the shipped ops under `torch.ops.ascendc_ops`."""

from ascendc.library import _shipped

for _name in _shipped.shipped_op_names():
    _shipped.load_shipped_op(_name)
