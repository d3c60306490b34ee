"""Importing this registers the ops under `torch.ops.torch_library_sample`."""

import importlib
import importlib.util
from pathlib import Path

import torch

# Either one supplies the npu device.
importlib.import_module("torch_npu" if importlib.util.find_spec("torch_npu") else "ascendc.npu")
torch.ops.load_library(Path(__file__).with_name("libops.so"))
