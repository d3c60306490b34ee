"""Translates between the npu and the backing device that Inductor is shown in its place.

On the host engine `npu:0` is `cpu:0`. Real CPU tensors have no index, so Inductor keeps the two apart by itself.
"""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor, in_kernel_invocation_manager
from torch.fx import GraphModule
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from ascendc import _runtime, engines


def to_backing(device: torch.device) -> torch.device:
    if device.type != "npu":
        return device
    index = _runtime.current_device() if device.index is None else device.index
    return torch.device(engines.current().backing_device, index)


def to_npu(device: torch.device) -> torch.device:
    return torch.device("npu", device.index) if represents_npu(device) else device


def represents_npu(device: torch.device | None) -> bool:
    return device is not None and device.type == engines.current().backing_device and device.index is not None


def relabelled(value: Any, relabel: Callable[[torch.device], torch.device] = to_backing) -> Any:
    """Applies `relabel` to each device and each fake tensor in a pytree."""

    def relabel_leaf(leaf: Any) -> Any:
        if isinstance(leaf, torch.device):
            return relabel(leaf)
        if not isinstance(leaf, FakeTensor) or (device := relabel(leaf.device)) == leaf.device:
            return leaf
        with torch.no_grad(), torch._C.DisableTorchFunction(), in_kernel_invocation_manager(leaf.fake_mode):
            on_meta = torch.ops.aten.alias.default(leaf)
        return FakeTensor(leaf.fake_mode, on_meta, device)

    return pytree.tree_map(relabel_leaf, value)


def relabelled_module(module: GraphModule) -> GraphModule:
    """A copy of the module on the backing device. It shares the constants of the original."""
    result = copy.copy(module)
    result.graph = copy.deepcopy(module.graph)
    for node in result.graph.nodes:
        if any(isinstance(argument, torch.device) for argument in (*node.args, *node.kwargs.values())):
            node.args, node.kwargs = relabelled((node.args, node.kwargs))
        for key in node.meta.keys() & {"val", "eager_input_vals"}:
            node.meta[key] = relabelled(node.meta[key])
    for name, child in module.named_children():
        if isinstance(child, GraphModule):
            setattr(result, name, relabelled_module(child))
    return result


class NpuDeviceMode(TorchFunctionMode):
    """Shows ops the npu and not the backing device, for fake kernels that read a device or name one."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not isinstance(func, torch._ops.OpOverload):
            return func(*args, **(kwargs or {}))
        args, kwargs = relabelled((args, kwargs or {}), to_npu)
        return relabelled(func(*args, **kwargs))
