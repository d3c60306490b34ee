"""Copies a call's arguments, so that a reference can run on them or they can be saved."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode


def map_tensors(function: Callable[[torch.Tensor], Any], values: Any) -> Any:
    return pytree.tree_map_only(torch.Tensor, function, values)


def on_cpu(values: Any) -> Any:
    return map_tensors(lambda tensor: tensor.detach().to("cpu", copy=True), values)


def copy_storages(values: Any, device_of: Callable[[torch.Tensor], torch.device | str | None]) -> Any:
    """Copies each tensor to `device_of(tensor)`, unless that is None. Strides, offsets and shared memory are kept."""
    copies: dict[int, torch.UntypedStorage] = {}

    def move(tensor: torch.Tensor) -> torch.Tensor:
        if (device := device_of(tensor)) is None:
            return tensor
        if (key := tensor.untyped_storage().data_ptr()) not in copies:
            copies[key] = _whole_storage(tensor, torch.uint8).to(device, copy=True).untyped_storage()
        empty = torch.empty(0, dtype=tensor.dtype, device=copies[key].device)
        return empty.set_(copies[key], tensor.storage_offset(), tensor.shape, tensor.stride())

    return map_tensors(move, values)


def snapshot(values: Any, mutated: Iterable[torch.Tensor]) -> Any:
    """Preserves the current values, by copying the tensors that share a storage with one that will be mutated."""
    at_risk = {tensor.untyped_storage().data_ptr() for tensor in mutated}
    return copy_storages(values, lambda each: each.device if each.untyped_storage().data_ptr() in at_risk else None)


def call(function: Callable[..., Any], args: list[Any], in_float64: bool) -> Any:
    """With `in_float64`, it first replaces the items of `args` by float64 copies, where the caller can see writes."""
    if not in_float64:
        return function(*args)
    args[:] = map_tensors(to_float64, args)
    with _Float64Mode():
        return function(*args)


def to_float64(tensor: torch.Tensor) -> torch.Tensor:
    if not tensor.is_floating_point():
        return tensor
    wide = _whole_storage(tensor, tensor.dtype).to(torch.float64, copy=True)
    return wide.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


class _Float64Mode(TorchDispatchMode):
    """Replaces each floating-point dtype argument by float64, so that a cast cannot lose precision."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def widen(dtype: torch.dtype) -> torch.dtype:
            return torch.float64 if dtype.is_floating_point else dtype

        args, kwargs = pytree.tree_map_only(torch.dtype, widen, (args, kwargs or {}))
        return func(*args, **kwargs)


def _whole_storage(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return torch.empty(0, dtype=dtype, device=tensor.device).set_(tensor.untyped_storage())
