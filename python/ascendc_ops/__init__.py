"""Importing this brings the npu device up and registers the shipped ops under `torch.ops.ascendc_ops`."""

from ascendc import _paths
from ascendc.library import _folders

for _folder in _folders.op_folders(_paths.OPS):
    _folders.load_op_folder(_folder, __name__)
