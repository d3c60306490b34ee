"""Importing this package brings the npu device up and registers the shipped ops under `torch.ops.ascendc_ops`."""

from ascendc.library import _folders

for _name in _folders.shipped_op_names():
    _folders.load_shipped_op(_name)
