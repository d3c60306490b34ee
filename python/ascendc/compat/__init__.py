"""The module names of Huawei's stack, over this SDK. Nothing answers to them until `enable` or `ascendc run`."""

import sys
from pathlib import Path

__all__ = ["enable"]

_MODULES = str(Path(__file__).with_name("modules"))


def enable() -> None:
    """Makes `import torch_npu` find ours, in this process."""
    loaded = getattr(sys.modules.get("torch_npu"), "__file__", _MODULES) or ""
    if not loaded.startswith(_MODULES):
        raise RuntimeError(f"Another torch_npu is already imported ({loaded}). Call ascendc.compat.enable() before it.")
    if _MODULES not in sys.path:
        sys.path.insert(0, _MODULES)
