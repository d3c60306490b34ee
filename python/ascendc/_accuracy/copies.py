"""Copies of a call's arguments that keep their strides, their offsets, and the memory that they share."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode


def moved(values: Any, device_of: Callable[[torch.Tensor], torch.device | str | None]) -> Any:
    """A tensor for which `device_of` gives None stays as it is."""
    copies: dict[int, torch.UntypedStorage] = {}

    def move(tensor: torch.Tensor) -> torch.Tensor:
        if (device := device_of(tensor)) is None:
            return tensor
        if (key := tensor.untyped_storage().data_ptr()) not in copies:
            copies[key] = _whole_storage(tensor, torch.uint8).to(device, copy=True).untyped_storage()
        empty = torch.empty(0, dtype=tensor.dtype, device=copies[key].device)
        return empty.set_(copies[key], tensor.storage_offset(), tensor.shape, tensor.stride())

    return pytree.tree_map_only(torch.Tensor, move, values)


def kept_from(writes: Iterable[torch.Tensor], values: Any) -> Any:
    """The values as they are now, whatever is later written to those tensors."""
    exposed = {tensor.untyped_storage().data_ptr() for tensor in writes}
    return moved(values, lambda it: it.device if it.untyped_storage().data_ptr() in exposed else None)


def call(function: Callable[..., Any], args: list[Any], is_exact: bool) -> Any:
    """If exact, in float64 throughout, and `args` is left holding the copies that the function got."""
    if not is_exact:
        return function(*args)
    args[:] = _in_float64(args)
    with _StayingInFloat64():
        return function(*args)


def _in_float64(values: Any) -> Any:
    def widen(tensor: torch.Tensor) -> torch.Tensor:
        if not tensor.is_floating_point():
            return tensor
        wide = _whole_storage(tensor, tensor.dtype).to(torch.float64, copy=True)
        return wide.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())

    return pytree.tree_map_only(torch.Tensor, widen, values)


class _StayingInFloat64(TorchDispatchMode):
    """Ops that ask for a floating-point dtype get float64."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def widen(dtype: torch.dtype) -> torch.dtype:
            return torch.float64 if dtype.is_floating_point else dtype

        args, kwargs = pytree.tree_map_only(torch.dtype, widen, (args, kwargs or {}))
        return func(*args, **kwargs)


def _whole_storage(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return torch.empty(0, dtype=dtype, device=tensor.device).set_(tensor.untyped_storage())
