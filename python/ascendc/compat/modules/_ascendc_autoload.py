"""The `torch.backends` entry point of `ascendc run`: `import torch` brings the device up, as with the real torch_npu.

This module is outside ascendc and torch_npu, because the command may start a Python that has no ascendc.
"""

import functools
import importlib.util
import sys
import warnings
from types import ModuleType


def autoload() -> None:
    # If one of these modules is in the middle of importing torch, the device cannot come up until it has finished.
    is_importing = not {"ascendc.npu", "ascendc._tensors", "torch_npu"}.isdisjoint(sys.modules)
    if is_importing or importlib.util.find_spec("ascendc") is None:
        return
    try:
        import torch_npu  # noqa: F401
    except (RuntimeError, ImportError) as error:  # A build, or `ascendc doctor`, needs torch and not the device.
        warnings.warn(f"The npu device did not come up. {error}", stacklevel=2)
    else:
        _allow_replacing_torch_npu()


def _allow_replacing_torch_npu() -> None:
    """A program that never asked for the device may register a `torch.npu` of its own, which torch would refuse."""
    import torch

    register = torch._register_device_module

    @functools.wraps(register)
    def replace_or_register(device_type: str, module: ModuleType) -> None:
        if device_type == "npu":
            vars(torch).pop("npu", None)
        register(device_type, module)

    torch._register_device_module = replace_or_register
