"""Translates Inductor's operations on one element into ATen ops on whole tensors."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Node

from ascendc.backends._inductor.builder import Builder, DerivationError

aten = torch.ops.aten
convert = torch.ops.prims.convert_element_type.default

_RENAMED = {
    "and_": "bitwise_and", "or_": "bitwise_or", "xor": "bitwise_xor", "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift", "truediv": "div", "int_truediv": "div", "div_rn": "div", "mul_rn": "mul",
    "floordiv": "floor_divide", "mod": "fmod", "identity": "alias",
}  # fmt: skip
_OVERLOADS = ("Tensor_Tensor", "Tensor", "self", "default")


class Elementwise:
    """Most operations are found by their ATen names. As in a kernel, half precision is computed in float32."""

    def __init__(self, builder: Builder) -> None:
        self._builder, self._emit = builder, builder.emit

    def __getattr__(self, name: str) -> Callable[..., Node]:
        if name.endswith("_to_int"):
            return lambda value, dtype: self.to_dtype(getattr(self, name.removesuffix("_to_int"))(value), dtype)
        name = _RENAMED.get(name, name)
        packet = getattr(aten, name, None) or getattr(aten, f"special_{name}", None)
        for overload in _OVERLOADS if packet else ():
            op = getattr(packet, overload, None)
            if op is not None and (torch.Tag.pointwise in op.tags or name in ("floor_divide", "alias", "square")):
                return functools.partial(self._emit, op)
        raise DerivationError(f"Inductor's {name} has no ATen form here")

    def constant(self, value: Any, dtype: torch.dtype) -> Node:
        wide = torch.float32 if _is_half(dtype) else dtype
        return self._emit(aten.scalar_tensor.default, value, dtype=wide, device=self._builder.device)

    def to_dtype(self, value: Node, dtype: torch.dtype, *args: Any, **kwargs: Any) -> Node:
        return self._widened(self._emit(convert, value, dtype), dtype)

    def to_dtype_bitcast(self, value: Node, dtype: torch.dtype, src_dtype: torch.dtype) -> Node:
        value = self._emit(convert, value, src_dtype)
        return self._widened(self._emit(aten.view.dtype, value, dtype), dtype)

    def truncdiv(self, dividend: Node, divisor: Node) -> Node:
        return self._emit(aten.div.Tensor_mode, dividend, divisor, rounding_mode="trunc")

    def fma(self, first: Node, second: Node, addend: Node) -> Node:
        return self.add(self.mul(first, second), addend)

    def check_bounds(self, *args: Any, **kwargs: Any) -> None:
        """Emits nothing, because the kernel itself checks the bounds."""

    def _widened(self, value: Node, dtype: torch.dtype) -> Node:
        return self._emit(convert, value, torch.float32) if _is_half(dtype) else value


def _is_half(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point and dtype.itemsize < 4
