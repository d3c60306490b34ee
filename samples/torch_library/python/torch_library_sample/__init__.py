"""Importing this package registers the ops under `torch.ops.torch_library_sample`."""

import importlib
import importlib.util
from pathlib import Path

import torch

# The npu device comes from torch_npu if that is installed, and otherwise from ascendc-ops.
importlib.import_module("torch_npu" if importlib.util.find_spec("torch_npu") else "ascendc.npu")
torch.ops.load_library(Path(__file__).with_name("libops.so"))
