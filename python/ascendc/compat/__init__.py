"""The module names of Huawei's stack, over this SDK. Nothing answers to them until `enable` or `ascendc run`."""

import sys

from ascendc._paths import COMPAT_MODULES

__all__ = ["enable"]


def enable() -> None:
    """Makes `import torch_npu` find ours, in this process."""
    loaded = sys.modules.get("torch_npu")
    if loaded is not None and getattr(loaded, "npu", None) is not sys.modules.get("ascendc.npu", False):
        raise RuntimeError(f"Another torch_npu is already imported: {loaded}. Call ascendc.compat.enable() before it.")
    if str(COMPAT_MODULES) not in sys.path:
        sys.path.insert(0, str(COMPAT_MODULES))
