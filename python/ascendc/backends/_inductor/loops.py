"""Translates Inductor's loop for a buffer into ATen ops on whole tensors, with one dimension per loop variable."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch
from torch._inductor import ir
from torch._inductor.virtualized import OpsValue, V
from torch.fx import Node
from torch.utils._sympy import functions

from ascendc.backends._inductor.buffers import Layout, Value, simplified
from ascendc.backends._inductor.builder import Builder, DerivationError
from ascendc.backends._inductor.relabelling import represents_npu

aten = torch.ops.aten
convert = torch.ops.prims.convert_element_type.default

_RENAMED = {
    "and_": "bitwise_and", "or_": "bitwise_or", "xor": "bitwise_xor", "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift", "truediv": "div", "int_truediv": "div", "div_rn": "div", "mul_rn": "mul",
    "floordiv": "floor_divide", "mod": "fmod", "identity": "alias",
}  # fmt: skip
_OVERLOADS = ("Tensor_Tensor", "Tensor", "self", "default")
_INDEX_OPS = {
    "Add": "add", "Mul": "mul", "Pow": "pow", "FloorDiv": "floordiv", "CleanDiv": "floordiv", "Mod": "remainder",
    "PythonMod": "remainder", "Min": "minimum", "Max": "maximum", "Identity": "add",
}  # fmt: skip


def translate(buffer: Any, layout: Layout, builder: Builder, read: Callable[[str], Value]) -> Value:
    """`layout` is that of the result. `read(name)` returns another buffer's value at the time `buffer` is computed."""
    if not isinstance(buffer, ir.ComputedBuffer):
        raise DerivationError(f"{buffer.get_name()} comes from a template")
    loop = _Loop(builder, read, buffer, layout)
    with V.set_ops_handler(loop):  # type: ignore[arg-type]
        buffer.get_store_function()(*([loop.outer, loop.inner] if buffer.get_reduction_type() else [loop.outer]))
    return loop.result


class _Loop:
    """Inductor calls these methods in place of generating code. Results broadcast to the loop's ranges.

    Most operations are found by their ATen names. As in a kernel, half precision is computed in float32.
    """

    result: Value

    def __init__(self, builder: Builder, read: Callable[[str], Value], buffer: Any, layout: Layout) -> None:
        self._builder, self._emit = builder, builder.emit
        self._read, self._buffer, self._layout = read, buffer, layout
        outer, inner = buffer.get_pointwise_size(), buffer.get_reduction_size()
        self._ranges = [simplified(size) for size in (*outer, *inner)]
        rank = len(self._ranges)
        self._variables = [sympy.Symbol(f"loop{dim}", integer=True, nonnegative=True) for dim in range(rank)]
        self.outer, self.inner = self._variables[: len(outer)], self._variables[len(outer) :]
        self._indirect: dict[sympy.Symbol, Node] = {}
        self._masks: list[Node] = []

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

    def load(self, name: str, index: Any) -> Node:
        value, dtype = self._read(name), V.graph.get_dtype(name)
        # A CPU scalar may be mixed with npu tensors only while it is 0-d, and it is about to be reshaped.
        if not represents_npu(V.graph.get_buffer(name).get_device_or_error()):
            value = value._replace(node=self._emit(aten._to_copy.default, value.node, device=self._builder.device))
        strided = None if self._masks else self._as_layout(index)
        if strided is not None and _canonical(strided) == _canonical(value.layout):
            loaded = self._reshaped(value.node, value.layout.size, strided.size)
        elif strided is not None:
            memory = self._builder.flat(value, dtype)
            memory = self._emit(aten.slice.Tensor, memory, 0, strided.offset) if strided.offset != 0 else memory
            loaded = self._emit(aten.as_strided.default, memory, strided.size, strided.stride)
        else:  # Where a mask is false, the index may be anything.
            positions = self._emit(aten.clamp.default, self._evaluate(index), 0, value.layout.extent() - 1)
            loaded = self._emit(aten.take.default, self._builder.flat(value, dtype), positions)
        return self._widened(loaded, dtype)

    load_seed = load

    def store(self, name: str, index: Any, value: Node, mode: str | None = None) -> None:
        self._store(index, value, self._ranges, mode)

    def store_reduction(self, name: str, index: Any, value: Node) -> None:
        self._store(index, value, [*self._ranges[: len(self.outer)], *[sympy.S.One] * len(self.inner)], None)

    def index_expr(self, expression: Any, dtype: torch.dtype) -> Node:
        wide = torch.float64 if dtype.is_floating_point else torch.int64
        return self.to_dtype(self._evaluate(expression, wide), dtype)

    value_expr = index_expr

    def indirect_indexing(self, value: Node, size: Any, check: bool = True, wrap_neg: bool = True) -> sympy.Symbol:
        symbol = sympy.Symbol(f"indirect{len(self._indirect)}", integer=True, nonnegative=True)
        self._indirect[symbol] = self._emit(aten.remainder.Scalar, self.to_dtype(value, torch.int64), size)
        return symbol

    def masked(self, mask: Node, body: Callable[[], Any], other: Any) -> Node:
        self._masks.append(mask)
        value = body()
        self._masks.pop()
        value = value.value if isinstance(value, OpsValue) else value
        return self._emit(aten.where.ScalarOther, mask, value, other)

    def rand(self, *args: Any) -> Node:
        return self._emit(aten.rand.default, self._ranges, device=self._builder.device)

    def randn(self, *args: Any) -> Node:
        return self._emit(aten.randn.default, self._ranges, device=self._builder.device)

    def reduction(self, dtype: torch.dtype, src_dtype: torch.dtype, kind: str, value: Any) -> Any:
        dims = list(range(len(self.outer), len(self._ranges)))

        def over(op: Any, terms: Node) -> Node:
            return self._emit(op, self._emit(aten.expand.default, terms, self._ranges), dims, True)

        if kind == "welford_combine":
            means, squares, weights = value
            weight = over(aten.sum.dim_IntList, weights)
            mean = self.truediv(over(aten.sum.dim_IntList, self.mul(means, weights)), weight)
            spread = self.mul(weights, self.square(self.sub(means, mean)))
            return mean, over(aten.sum.dim_IntList, self.add(squares, spread)), weight
        if kind == "welford_reduce":
            mean, count = over(aten.mean.dim, value), sympy.prod(self._ranges[len(self.outer) :])
            return mean, over(aten.sum.dim_IntList, self.square(self.sub(value, mean))), self.index_expr(count, dtype)
        if kind == "online_softmax_reduce":
            top = over(aten.amax.default, value)
            return top, over(aten.sum.dim_IntList, self.exp(self.sub(value, top)))
        plain = {"sum": aten.sum.dim_IntList, "max": aten.amax.default, "min": aten.amin.default, "any": aten.any.dims}
        if kind in plain:
            return over(plain[kind], value)
        in_one_row = {"prod": aten.prod.dim_int, "argmax": aten.argmax.default, "argmin": aten.argmin.default}
        if kind not in in_one_row or not isinstance(value, Node):
            raise DerivationError(f"Inductor's {kind} has no ATen form here")
        outer = self._ranges[: len(self.outer)]
        rows = self._emit(aten.reshape.default, self._emit(aten.expand.default, value, self._ranges), [*outer, -1])
        return self._emit(aten.reshape.default, self._emit(in_one_row[kind], rows, -1), [*outer, *[1] * len(dims)])

    def _widened(self, value: Node, dtype: torch.dtype) -> Node:
        return self._emit(convert, value, torch.float32) if _is_half(dtype) else value

    def _store(self, index: Any, value: Node, ranges: Sequence[Any], mode: str | None) -> None:
        buffer, is_mutation = self._buffer, isinstance(self._buffer.layout, ir.MutationLayoutSHOULDREMOVE)
        target = buffer.layout.get_buffer() if is_mutation else buffer
        dtype, layout = target.get_dtype(), self._layout
        value = self._emit(aten.expand.default, self._emit(convert, value, dtype), ranges)
        strided = None if mode else self._as_layout(index)
        if strided is not None and _canonical(strided) == _canonical(layout):
            self.result = Value(self._reshaped(value, ranges, layout.size), layout)
            return
        if mode not in (None, "atomic_add"):
            raise DerivationError(f"Inductor's {mode} has no ATen form here")
        if is_mutation:
            memory = self._builder.flat(self._read(target.get_name()), dtype)
        else:
            memory = self._emit(aten.zeros.default, [layout.extent()], dtype=dtype, device=self._builder.device)
        if strided is not None and list(strided.size) == list(ranges):
            memory = self._builder.scattered(memory, Value(value, strided))
        else:
            positions = self._emit(aten.expand.default, self._evaluate(index), ranges)
            memory = self._emit(aten.index_put.default, memory, [positions], value, mode is not None)
        self.result = Value(self._emit(aten.as_strided.default, memory, *layout), layout)

    def _reshaped(self, node: Node, old: Sequence[Any], new: Sequence[Any]) -> Node:
        return node if list(old) == list(new) else self._emit(aten.reshape.default, node, list(new))

    def _as_layout(self, index: Any) -> Layout | None:
        """The index as non-negative strides, or None. A dimension that the index does not depend on gets size 1."""
        index = sympy.expand(simplified(index).replace(functions.Identity, lambda inner: inner))
        steps = [index.coeff(variable) for variable in self._variables]
        offset = sympy.expand(index - sum(term * step for term, step in zip(self._variables, steps, strict=True)))
        varying = {*self._variables, *self._indirect}
        if any(term.free_symbols & varying or term.could_extract_minus_sign() for term in (*steps, offset)):
            return None
        sizes = (sympy.S.One if step == 0 else size for size, step in zip(self._ranges, steps, strict=True))
        return Layout(tuple(sizes), tuple(steps), offset)

    def _evaluate(self, index: Any, dtype: torch.dtype = torch.int64) -> Node:
        index, device = sympy.sympify(index), self._builder.device
        if not index.free_symbols & {*self._variables, *self._indirect}:
            return self.constant(index, dtype)
        if index in self._indirect:
            return self._indirect[index]
        if index in self._variables:
            values = self._emit(aten.arange.default, self._ranges[self._variables.index(index)], device=device)
            return self._emit(aten.reshape.default, values, [-1 if each == index else 1 for each in self._variables])
        parts = [self._evaluate(part, dtype) for part in index.args]
        if isinstance(index, functions.ModularIndexing):
            return self.remainder(self.floordiv(*parts[:2]), parts[2])
        if (name := _INDEX_OPS.get(type(index).__name__)) is None:
            raise DerivationError(f"the index {index} has no ATen form here")
        return functools.reduce(getattr(self, name), parts)


def _is_half(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point and dtype.itemsize < 4


def _canonical(layout: Layout) -> tuple[list[tuple[Any, Any]], Any]:
    """A form that is equal for two layouts that list the same addresses in the same order."""
    dims: list[tuple[Any, Any]] = []
    for size, stride in zip(layout.size, layout.stride, strict=True):
        if size != 1:
            outer = dims.pop()[0] if dims and sympy.expand(dims[-1][1] - size * stride) == 0 else 1
            dims.append((sympy.expand(outer * size), sympy.expand(stride)))
    return dims, layout.offset
