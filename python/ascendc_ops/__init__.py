"""Importing this brings the npu device up and registers the shipped ops under `torch.ops.ascendc_ops`."""

import importlib

from ascendc import _paths
from ascendc.library import _folders

__path__ = [*__path__, str(_paths.OPS)]

for _folder in _folders.op_folders(_paths.OPS):
    importlib.import_module(f"{__name__}.{_folder.name}.op")
