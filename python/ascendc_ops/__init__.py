"""Importing this package brings the npu device up and registers the shipped ops under `torch.ops.ascendc_ops`."""

from ascendc.library import _registry

for _name in _registry.shipped_op_names():
    _registry.load_shipped_op(_name)
