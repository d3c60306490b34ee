"""The `torch.backends` entry point of `ascendc run`: `import torch` brings the device up, as with the real torch_npu.

It is outside both packages, since any Python that the command starts may load it.
"""

import functools
import importlib
import importlib.util
import sys
import warnings
from types import ModuleType


def autoload() -> None:
    # One of these is in the middle of importing torch, and the device cannot come up until it has finished.
    is_importing = not {"ascendc.npu", "ascendc._tensors", "torch_npu"}.isdisjoint(sys.modules)
    if is_importing or importlib.util.find_spec("ascendc") is None:
        return
    try:
        importlib.import_module("torch_npu")
    except (RuntimeError, ImportError) as error:  # A build, or `ascendc doctor`, needs torch and not the device.
        warnings.warn(f"The npu device did not come up. {error}", stacklevel=2)
    else:
        _give_way_to_the_programs_own_module()


def _give_way_to_the_programs_own_module() -> None:
    """A program that never asked for the device may register a `torch.npu` of its own, which torch would refuse."""
    import torch

    register = torch._register_device_module

    @functools.wraps(register)
    def replace_or_register(device_type: str, module: ModuleType) -> None:
        if device_type == "npu":
            vars(torch).pop("npu", None)
        register(device_type, module)

    torch._register_device_module = replace_or_register
