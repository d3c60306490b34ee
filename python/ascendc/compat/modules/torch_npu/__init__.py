"""torch_npu's name for the device that ascendc-ops supplies."""

import importlib
import sys
from types import ModuleType

from ascendc import npu

__all__ = ["npu"]

# Registered under these names too, so that `import torch_npu.npu.amp` does not run them a second time.
for _name in ("", ".amp", ".config", ".graphs", ".memory", ".random", ".streams"):
    sys.modules[f"{__name__}.npu{_name}"] = sys.modules[f"{npu.__name__}{_name}"]


def __getattr__(name: str) -> ModuleType:
    if name in ("testing", "utils"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"ascendc-ops supplies this torch_npu, and it has no {name!r}. See its docs/device.md.")
