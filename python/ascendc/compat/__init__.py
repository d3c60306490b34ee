"""The module names of Huawei's stack, over this SDK. Nothing answers to them until `enable` or `ascendc run`."""

import importlib
import sys

from ascendc._paths import COMPAT_MODULES
from ascendc.engines import torch_npu_origin

__all__ = ["enable"]


def enable() -> None:
    """Makes `import torch_npu` find ours, in this process."""
    loaded = sys.modules.get("torch_npu")
    if loaded is not None and not torch_npu_origin.is_from_sdk(loaded.__spec__):
        raise RuntimeError(
            f"Another torch_npu is already imported: {loaded}. Call ascendc.compat.enable() before importing it or "
            "torch, which loads it."
        )
    if str(COMPAT_MODULES) not in sys.path:
        sys.path.insert(0, str(COMPAT_MODULES))
    # An installed torch_npu's entry point now leads to ours, which cannot load from inside another import of the SDK.
    importlib.import_module("torch")
