"""Helpers of the shipped fusions, which test the tensors of a match and emit the call of a shipped op."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Node

from ascendc._tensors import is_on_npu
from ascendc.backends import _aliasing
from ascendc.backends._fusion.patterns import CASTS, Match
from ascendc.backends._symbolic import emit, equal, evaluate, inverse, memory_order, same_layout, same_place
from ascendc.library._folders import load_shipped_op

aten = torch.ops.aten

FLOATS = (torch.float32, torch.float16, torch.bfloat16)


def shipped(name: str) -> Any:
    return load_shipped_op(name)._overload


def value(node: Node) -> torch.Tensor:
    return node.meta["val"]


def is_float_on_npu(*nodes: Any) -> bool:
    values: list[Any] = [node.meta.get("val") if isinstance(node, Node) else None for node in nodes]
    return all(is_on_npu(tensor) and tensor.dtype in FLOATS for tensor in values)


def before_widening(node: Any) -> Any:
    """If the node is a cast to float32, returns the input of the cast, and otherwise the node itself."""
    if isinstance(node, Node) and node.target in CASTS and is_float_on_npu(node, node.args[0]):
        return node.args[0] if value(node).dtype == torch.float32 else node
    return node


def kernel_input(match: Match, x: Node) -> Node | None:
    """Returns x in the dtype that the kernel should work in, or None if the pattern must not be fused.

    A pattern that rounds more coarsely than its input and its result must not: that rounding is part of the function,
    as in simulated quantisation. Any other rounding only costs precision, so the kernel may skip it.
    """
    narrow, result = before_widening(x), match.output_node()
    if not is_float_on_npu(narrow, result):
        return None
    allowed = {torch.float32, value(narrow).dtype, value(result).dtype}
    steps = (node.meta["val"] for node in match.nodes if isinstance(node.meta["val"], torch.Tensor))
    if any(step.device != value(result).device or step.dtype not in allowed for step in steps):
        return None
    return narrow if value(narrow).dtype == value(result).dtype else as_dtype(x, torch.float32)


def table_for(x: Node, table: Node) -> Node:
    """Returns a table, such as a weight or a cosine, in a dtype that the kernels accept: x's or float32."""
    narrow = before_widening(table)
    return narrow if value(narrow).dtype == value(x).dtype else as_dtype(table, torch.float32)


def as_dtype(node: Node, dtype: torch.dtype) -> Node:
    return node if value(node).dtype == dtype else emit(node.graph, aten._to_copy.default, node, dtype=dtype)


def broadcasts_to(node: Node, x: Node) -> bool:
    sizes = zip(reversed(value(node).shape), reversed(value(x).shape), strict=False)
    return value(node).dim() <= value(x).dim() and all(equal(own, wanted) or equal(own, 1) for own, wanted in sizes)


def broadcast_over_rows(tables: Sequence[Node], x: Node) -> bool:
    """Whether each table broadcasts to x, and has x's last dimension in full."""
    return all(broadcasts_to(table, x) and equal(value(table).shape[-1:], value(x).shape[-1:]) for table in tables)


def is_like(first: Node, second: Node) -> bool:
    return value(first).dtype == value(second).dtype and equal(value(first).shape, value(second).shape)


def is_number(argument: Any) -> bool:
    """Includes a number that `dynamic=True` has turned into a 0-d CPU tensor."""
    found = argument.meta.get("val") if isinstance(argument, Node) else argument
    if isinstance(found, torch.Tensor):
        return found.device.type == "cpu" and found.dim() == 0 and found.is_floating_point()
    return isinstance(found, int | float)


def emit_with_eps(op: Any, *tensors: Node, eps: Any) -> Node:
    graph = tensors[0].graph
    if not isinstance(eps, Node):
        return emit(graph, op, *tensors, float(eps))
    if isinstance(eps.meta["val"], torch.Tensor):
        eps = graph.call_function(aten._local_scalar_dense.default, (eps,))
        eps.meta["val"] = 0.0  # No shape depends on it.
    return emit(graph, op, *tensors, eps)


def item(node: Node, position: int) -> Node:
    return emit(node.graph, operator.getitem, node, position)


def by_rows(match: Match, compute: Callable[..., Node], x: Node, *tables: Node, kept_dims: int = 1) -> Node | None:
    """Emits `compute(x, *tables)` with the dtype and strides of the pattern's result, which later views rely on.

    The kernels take and give contiguous tensors. So the rows are first put in the result's order, which avoids two
    copies when x is transposed, as attention's queries are. The last `kept_dims` dimensions make up a row.
    """
    graph, wanted = x.graph, value(match.output_node())
    rank, order = wanted.dim(), memory_order(wanted)
    is_reordered = order != sorted(order) and order[rank - kept_dims :] == list(range(rank - kept_dims, rank))
    operands = [_with_rank(node, rank) for node in (x, *tables)]
    result = compute(*(_permuted(node, order) if is_reordered else node for node in operands))
    result = as_dtype(_permuted(result, inverse(order)) if is_reordered else result, wanted.dtype)
    if not equal(value(result).shape, wanted.shape):
        return None
    if not same_layout(value(result), wanted):
        dense = emit(graph, aten.clone.default, _permuted(result, order), memory_format=torch.contiguous_format)
        result = _permuted(dense, inverse(order))
    return result if same_layout(value(result), wanted) else None


def _with_rank(node: Node, rank: int) -> Node:
    while value(node).dim() < rank:
        node = emit(node.graph, aten.unsqueeze.default, node, 0)
    return node


def _permuted(node: Node, order: Sequence[int]) -> Node:
    return emit(node.graph, aten.permute.default, node, list(order))


def whole_of(parts: Sequence[Node], *, interleaved: bool) -> Node | None:
    candidates = filter(is_float_on_npu, _aliasing.sources_of(parts[0]))
    return next((node for node in candidates if are_parts_of(node, parts, interleaved=interleaved)), None)


def are_parts_of(whole: Node, parts: Sequence[Any], *, interleaved: bool) -> bool:
    """Whether `parts` are views of the two halves of each row of `whole`, or of its even and odd elements."""
    row = value(whole)
    if not all(isinstance(part, Node) and _aliasing.root_of(part) is _aliasing.root_of(whole) for part in parts):
        return False
    if row.dim() == 0 or any(value(part).dim() != row.dim() for part in parts):
        return False
    half = value(parts[0]).shape[-1]
    if not equal(row.shape[-1], 2 * half):
        return False
    step, shift = (2 * row.stride(-1), row.stride(-1)) if interleaved else (row.stride(-1), half * row.stride(-1))
    shape, strides = (*row.shape[:-1], half), (*row.stride()[:-1], step)
    offsets = row.storage_offset(), row.storage_offset() + shift
    expected = (evaluate(whole.graph, row.as_strided, shape, strides, offset) for offset in offsets)
    return all(map(same_place, map(value, parts), expected))
