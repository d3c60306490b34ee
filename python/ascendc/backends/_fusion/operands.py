"""What the shipped fusions share: judging a match's tensors, and calling an op on them."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Graph, Node

from ascendc.backends import _aliasing
from ascendc.backends._fusion.matcher import CASTS, Match
from ascendc.backends._symbolic import emit, equal, evaluate, inverse, memory_order, same_layout, same_place

aten = torch.ops.aten

FLOATS = (torch.float32, torch.float16, torch.bfloat16)


def shipped(name: str) -> Any:
    from ascendc.library._shipped import load_shipped_op

    load_shipped_op(name)
    return getattr(torch.ops.ascendc_ops, f"ascendc_{name}").default


def value(node: Node) -> torch.Tensor:
    return node.meta["val"]


def is_float_on_npu(*nodes: Any) -> bool:
    values = (node.meta.get("val") if isinstance(node, Node) else None for node in nodes)
    return all(isinstance(it, torch.Tensor) and it.device.type == "npu" and it.dtype in FLOATS for it in values)


def before_widening(node: Any) -> Any:
    """The 16-bit tensor that this is a float32 copy of, or else the node itself."""
    if isinstance(node, Node) and node.target in CASTS and is_float_on_npu(node, node.args[0]):
        return node.args[0] if value(node).dtype == torch.float32 else node
    return node


def working_copy(match: Match, x: Node) -> Node | None:
    """x in the dtype for the kernel, or None if the pattern rounds more coarsely than its input and its result do.

    Such a rounding is part of the function, as in simulated quantisation. Any other only costs precision.
    """
    narrow, result = before_widening(x), match.output_node()
    if not is_float_on_npu(narrow, result):
        return None
    own = {torch.float32, value(narrow).dtype, value(result).dtype}
    steps = (node.meta["val"] for node in match.nodes if isinstance(node.meta["val"], torch.Tensor))
    if any(step.device != value(result).device or step.dtype not in own for step in steps):
        return None
    return narrow if value(narrow).dtype == value(result).dtype else as_dtype(x, torch.float32)


def table_for(x: Node, table: Node) -> Node:
    """In x's dtype or in float32, as the kernels take them."""
    narrow = before_widening(table)
    return narrow if value(narrow).dtype == value(x).dtype else as_dtype(table, torch.float32)


def as_dtype(node: Node, dtype: torch.dtype) -> Node:
    return node if value(node).dtype == dtype else emit(node.graph, aten._to_copy.default, node, dtype=dtype)


def broadcasts_to(node: Node, x: Node) -> bool:
    sizes = zip(reversed(value(node).shape), reversed(value(x).shape), strict=False)
    return value(node).dim() <= value(x).dim() and all(equal(own, wanted) or equal(own, 1) for own, wanted in sizes)


def is_number(argument: Any) -> bool:
    """Also one that `dynamic=True` has turned into a tensor on the host."""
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
    """`compute(x, *tables)`, in the dtype and with the strides of the pattern's result, which later views rely on.

    The kernels take and give contiguous tensors. So the rows are first put in the result's order, which spares both
    copies when x is transposed, as attention's queries are.
    """
    graph, wanted = x.graph, value(match.output_node())
    rank, order = wanted.dim(), memory_order(wanted)
    is_reordered = order != sorted(order) and order[rank - kept_dims :] == list(range(rank - kept_dims, rank))
    operands = [_with_rank(it, rank) for it in (x, *tables)]
    result = compute(*(_permuted(it, order) if is_reordered else it for it in operands))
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
    candidates = (it for it in _aliasing.sources_of(parts[0]) if is_float_on_npu(it))
    return next((it for it in candidates if are_parts_of(it, parts, interleaved=interleaved)), None)


def are_parts_of(whole: Node, parts: Sequence[Any], *, interleaved: bool) -> bool:
    """Whether they are the two halves of each row, or its even and odd elements, by whatever views they were taken."""
    row = value(whole)
    if not all(isinstance(it, Node) and _aliasing.root_of(it) is _aliasing.root_of(whole) for it in parts):
        return False
    if row.dim() == 0 or any(value(it).dim() != row.dim() for it in parts):
        return False
    half = value(parts[0]).shape[-1]
    if not equal(row.shape[-1], 2 * half):
        return False
    step, shift = (2 * row.stride(-1), row.stride(-1)) if interleaved else (row.stride(-1), half * row.stride(-1))
    shape, strides = (*row.shape[:-1], half), (*row.stride()[:-1], step)
    expected = (_view(whole.graph, row, shape, strides, row.storage_offset() + at * shift) for at in (0, 1))
    return all(map(same_place, map(value, parts), expected))


def _view(graph: Graph, tensor: torch.Tensor, *geometry: Any) -> torch.Tensor:
    return evaluate(graph, tensor.as_strided, *geometry)
