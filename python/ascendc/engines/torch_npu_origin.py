"""Tells the vendor's `torch_npu` package from the SDK's module of the same name."""

import importlib.util
import os
import subprocess
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path

_ASK_FOR_A_CARD = "import torch_npu; raise SystemExit(not torch_npu.npu.is_available())"


def is_from_sdk(torch_npu: ModuleSpec | None) -> bool:
    """Whether the module is the `torch_npu` among the SDK's compat modules, or in a copy of them."""
    origin = torch_npu and torch_npu.origin
    return bool(origin) and Path(str(origin)).parent.with_name("_ascendc_autoload.py").is_file()


def check_vendor_not_loaded() -> None:
    loaded = sys.modules.get("torch_npu")
    if loaded is not None and not is_from_sdk(loaded.__spec__):
        raise RuntimeError(
            "The real torch_npu is loaded, and torch has room for only one npu device. To use ours, put `ascendc run` "
            "in front of the command. Or set TORCH_DEVICE_BACKEND_AUTOLOAD=0, and import ascendc_ops before any "
            "torch_npu."
        )


def vendor_has_card() -> bool:
    """Whether the vendor's package is installed, and finds a card."""
    if (loaded := sys.modules.get("torch_npu")) is not None:
        return not is_from_sdk(loaded.__spec__) and hasattr(loaded, "npu") and loaded.npu.is_available()
    installed = importlib.util.find_spec("torch_npu")
    if installed is None or is_from_sdk(installed):
        return False
    # Another process asks, since importing the package takes torch's only slot for a device even if there is no card.
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", _ASK_FOR_A_CARD]
    return subprocess.run(command, env=environment, capture_output=True, check=False).returncode == 0
