"""Importing this package registers each folder's op under `torch.ops.matmul_sample`."""

import importlib
from pathlib import Path

for _script in sorted(Path(__file__).parent.glob("*/op.py")):
    importlib.import_module(f"{__name__}.{_script.parent.name}.op")
