"""The device that Inductor is shown in place of the npu.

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
    return torch.device(
        engines.current().backing_device, _runtime.current_device() if device.index is None else device.index
    )


def to_npu(device: torch.device) -> torch.device:
    return torch.device("npu", device.index) if stands_for_npu(device) else device


def stands_for_npu(device: torch.device | None) -> bool:
    return device is not None and device.type == engines.current().backing_device and device.index is not None


def relabelled(value: Any, relabel: Callable[[torch.device], torch.device] = to_backing) -> Any:
    """Of the devices and fake tensors in any nest of them."""

    def of_leaf(leaf: Any) -> Any:
        if isinstance(leaf, torch.device):
            return relabel(leaf)
        if not isinstance(leaf, FakeTensor) or (device := relabel(leaf.device)) == leaf.device:
            return leaf
        with torch.no_grad(), torch._C.DisableTorchFunction(), in_kernel_invocation_manager(leaf.fake_mode):
            on_meta = torch.ops.aten.alias.default(leaf)
        return FakeTensor(leaf.fake_mode, on_meta, device)

    return pytree.tree_map(of_leaf, value)


def relabelled_module(module: GraphModule) -> GraphModule:
    """A copy, with the same constants."""
    result = copy.copy(module)
    result.graph = copy.deepcopy(module.graph)
    for node in result.graph.nodes:
        if any(isinstance(it, torch.device) for it in (*node.args, *node.kwargs.values())):
            node.args, node.kwargs = relabelled((node.args, node.kwargs))
        for key in node.meta.keys() & {"val", "eager_input_vals"}:
            node.meta[key] = relabelled(node.meta[key])
    for name, child in module.named_children():
        if isinstance(child, GraphModule):
            setattr(result, name, relabelled_module(child))
    return result


class FakeOpsSeeTheNpu(TorchFunctionMode):
    """For ops whose fake kernels may look at the device, or name it."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not isinstance(func, torch._ops.OpOverload):
            return func(*args, **(kwargs or {}))
        args, kwargs = relabelled((args, kwargs or {}), to_npu)
        return relabelled(func(*args, **kwargs))
