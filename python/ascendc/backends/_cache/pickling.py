"""Pickles the code objects, modules and tensors in a variant, which plain pickle cannot store portably."""

import importlib
import marshal
import pickle
import pkgutil
import sys
import types
from typing import Any

import torch


class VariantPickler(pickle.Pickler):
    """Extends pickle to what a trace holds: code objects, modules, ops and tensors on a device."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.CodeType):  # Dynamo's constants can be objects that marshal rejects.
            return _load_code, (marshal.dumps(value.replace(co_consts=())), value.co_consts)
        if isinstance(value, types.ModuleType):
            if sys.modules.get(value.__name__) is not value:
                raise pickle.PicklingError(f"the module {value.__name__} cannot be imported by that name")
            return importlib.import_module, (value.__name__,)
        if isinstance(value, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
            return pkgutil.resolve_name, (f"torch:ops.{value}",)
        if type(value) is torch.Tensor and value.device.type != "cpu":
            return _load_tensor, (value.cpu(), str(value.device))
        return NotImplemented


def _load_code(marshalled: bytes, constants: tuple[Any, ...]) -> types.CodeType:
    return marshal.loads(marshalled).replace(co_consts=constants)


def _load_tensor(values: torch.Tensor, device: str) -> torch.Tensor:
    with torch.inference_mode(False):
        return values.to(device)
