"""Works with the fake tensors and symbolic sizes on a graph's nodes, through private torch APIs."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import detect_fake_mode
from torch.fx import Graph, Node, Proxy
from torch.fx.experimental.symbolic_shapes import guard_or_false, sym_eq
from torch.fx.proxy import GraphAppendingTracer
from torch.utils import _pytree as pytree
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

Size = int | torch.SymInt


def value_of(argument: Any) -> Any:
    return torch.fx.map_arg(argument, lambda node: node.meta["val"])


def evaluate(graph: Graph, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Calls the function on fake values."""
    mode = detect_fake_mode(pytree.tree_leaves((args, kwargs))) or detect_fake_mode(
        [node.meta.get("val") for node in graph.find_nodes(op="placeholder")]
    )
    with mode or torch._subclasses.FakeTensorMode(), enable_python_dispatcher(), torch.no_grad():
        return function(*args, **kwargs)


def fake_like(graph: Graph, tensor: torch.Tensor) -> torch.Tensor:
    return evaluate(graph, torch.empty_strided, tensor.shape, tensor.stride(), dtype=tensor.dtype, device=tensor.device)


def emit(graph: Graph, target: Callable[..., Any], *args: Any, **kwargs: Any) -> Node:
    """Adds a call at the graph's insertion point. Its arguments may hold nodes and symbolic sizes."""
    args, kwargs = pytree.tree_map_only(torch.SymInt, lambda size: _node_of_size(graph, size), (args, kwargs))
    value = evaluate(graph, target, *value_of(args), **value_of(kwargs))
    node = graph.call_function(target, args, kwargs)
    node.meta["val"] = value
    return node


def _node_of_size(graph: Graph, size: torch.SymInt) -> Node | int:
    expression = size.node.expr
    if expression.is_number:
        return int(expression)
    tracer = GraphAppendingTracer(graph)
    symbols = {symbol: Proxy(_node_of_symbol(graph, symbol), tracer) for symbol in expression.free_symbols}
    node = sympy_interp(PythonReferenceAnalysis, symbols, expression).node
    node.meta.setdefault("val", size)
    return node


def _node_of_symbol(graph: Graph, symbol: Any) -> Node:
    def is_symbol(value: Any) -> bool:
        return isinstance(value, torch.SymInt) and value.node.expr == symbol

    inputs = graph.find_nodes(op="placeholder")
    if found := next((node for node in inputs if is_symbol(node.meta.get("val"))), None):
        return found
    aten = torch.ops.aten
    for node in graph.nodes:  # Sizes that depend on values first appear further down.
        value = node.meta.get("val")
        if is_symbol(value):
            return node
        if isinstance(value, torch.Tensor):
            for query, sizes in ((aten.sym_size.int, value.shape), (aten.sym_stride.int, value.stride())):
                if dims := [dim for dim, size in enumerate(sizes) if is_symbol(size)]:
                    return emit(graph, query, node, dims[0])
            if is_symbol(value.storage_offset()):
                return emit(graph, aten.sym_storage_offset.default, node)
    raise LookupError(f"No value in the graph has the size {symbol}.")


def holds(condition: bool | torch.SymBool) -> bool:
    """Whether the condition is true for the traced inputs. Dynamo then guards on the answer."""
    return guard_or_false(condition)


def equal(first: Size | Sequence[Size], second: Size | Sequence[Size]) -> bool:
    if isinstance(first, Sequence) and isinstance(second, Sequence):
        return len(first) == len(second) and all(map(equal, first, second))
    return holds(sym_eq(first, second))


def has_storage(value: Any) -> bool:
    """Sparse tensors, and tensors inside `torch.vmap`, have no storage."""
    return isinstance(value, torch.Tensor) and torch._C._has_storage(value)


def is_contiguous(tensor: torch.Tensor) -> bool:
    """Unlike the tensor's method, this also answers for sizes that depend on values."""
    return is_dense(tensor) and memory_order(tensor) == list(range(tensor.dim()))


def has_static_shape(node: Node) -> bool:
    value = node.meta.get("val")
    return isinstance(value, torch.Tensor) and all(isinstance(size, int) for size in (*value.shape, *value.stride()))


def same_layout(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Whether the tensors agree in everything but their values and storage offsets."""
    if first.dtype != second.dtype or first.device != second.device or not equal(first.shape, second.shape):
        return False
    if (first.is_conj(), first.is_neg()) != (second.is_conj(), second.is_neg()):
        return False
    dims = zip(first.shape, first.stride(), second.stride(), strict=True)
    return all(equal(size, 1) or equal(own, other) for size, own, other in dims)


def same_place(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Whether two views of one storage cover the same elements in the same order."""
    return same_layout(first, second) and equal(first.storage_offset(), second.storage_offset())


def memory_order(tensor: torch.Tensor) -> list[int]:
    """Returns the tensor's dimensions by falling stride."""

    def traced(size: Any) -> float:
        return size if isinstance(size, int) else size.node.hint if size.node.hint is not None else float("inf")

    spread = [dim for dim in range(tensor.dim()) if traced(tensor.shape[dim]) != 1]
    in_order = iter(sorted(spread, key=lambda dim: -traced(tensor.stride(dim))))
    return [next(in_order) if dim in spread else dim for dim in range(tensor.dim())]


def inverse(order: Sequence[int]) -> list[int]:
    return [list(order).index(dim) for dim in range(len(order))]


def is_dense(tensor: torch.Tensor) -> bool:
    """Whether the tensor has no gaps and repeats no element."""
    expected: Size = 1
    for dim in reversed(memory_order(tensor)):
        if not equal(tensor.shape[dim], 1) and not equal(tensor.stride(dim), expected):
            return False
        expected = expected * tensor.shape[dim]
    return True
