"""Turns torch's functional wrapper around a mutating custom op into copies and a plain call.

The in-place passes then remove the copies. Unlike torch's own expansion, this finds each view relative to its base, so
the graph stays right when an input moves within its storage.
"""

import functools
from typing import Any

import torch
from torch._higher_order_ops import auto_functionalize as wrapper
from torch.fx import Graph, Node

from ascendc.backends._symbolic import Size, emit, is_dense, value_of

aten = torch.ops.aten


def unwrap(graph: Graph) -> None:
    # Record the traced bases first. Each is later replaced by a copy, which has another storage offset.
    for node in graph.find_nodes(op="call_function", target=wrapper.auto_functionalized_v2):
        node.meta["traced_bases"] = [base and base.meta["val"] for base in node.kwargs.get("_all_bases", [])]
    unwrappers = {wrapper.auto_functionalized: _unwrap_v1, wrapper.auto_functionalized_v2: _unwrap_v2}
    for node in [node for node in graph.nodes if node.target in unwrappers]:
        op = node.args[0]
        if not isinstance(op, torch._ops.OpOverload) or getattr(torch.Tag, "out", None) in op.tags:
            continue
        with graph.inserting_before(node):
            arguments, copies = unwrappers[node.target](node, op, dict(node.kwargs))
            call = graph.call_function(op, (), arguments)
        _redirect(node, call, len(op._schema.returns), copies)


def _unwrap_v1(node: Node, op: Any, arguments: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
    names, _ = wrapper.get_mutable_args(op)
    copies = {name: torch.fx.map_arg(arguments[name], functools.partial(_copy, node.graph)) for name in names}
    return {**arguments, **copies}, list(copies.values())


def _unwrap_v2(node: Node, op: Any, arguments: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
    graph, bases = node.graph, arguments.pop("_all_bases", [])
    copies = [base and _copy(graph, base) for base in bases]

    def rebuild(view: Any) -> Any:
        if view is None or isinstance(view, list):
            return view and [rebuild(item) for item in view]
        return _view_of(graph, copies[view.base_index], node.meta["traced_bases"][view.base_index], view)

    views = wrapper.read_view_information_from_args(*wrapper.get_mutable_args(op), arguments, bases)
    return {**arguments, **{name: rebuild(view) for name, view in views.items()}}, copies


def _copy(graph: Graph, node: Node) -> Node:
    """Emits a copy that has the same strides as the original."""
    if is_dense(node.meta["val"]):
        return emit(graph, aten.clone.default, node)
    return emit(graph, aten.copy.default, node, node)


def _view_of(graph: Graph, copy: Node, base: torch.Tensor, view: Any) -> Node:
    if isinstance(view, wrapper.SliceViewInfo):
        dim = value_of(view.dim)
        shift: Size = base.storage_offset() // base.stride(dim) if _are_slices_absolute() else 0
        return emit(graph, aten.slice.Tensor, copy, dim, value_of(view.start) - shift, value_of(view.end) - shift)
    if isinstance(view, wrapper.AsStridedViewInfo):
        shift = value_of(view.storage_offset) - base.storage_offset()
        offset = emit(graph, torch.sym_sum, [emit(graph, aten.sym_storage_offset.default, copy), shift])
        found = emit(graph, aten.as_strided.default, copy, list(view.size), list(view.stride), offset)
        found.meta["is_relative"] = True
        return found
    return copy


@functools.cache
def _are_slices_absolute() -> bool:
    """Whether this torch counts a slice's start from the storage, which is wrong for a base that has an offset."""
    with torch._subclasses.fake_tensor.unset_fake_temporarily():
        base = torch.empty(4, device="meta")[1:]
        return wrapper.try_use_slice(base, base[1:])[1] == 2


def _redirect(wrapped: Node, call: Node, result_count: int, copies: list[Any]) -> None:
    """Rewires the wrapper's users. The wrapper returns the op's results, or a single None, followed by the copies."""
    values = wrapped.meta["val"]
    call.meta["val"] = tuple(values[:result_count]) if result_count > 1 else values[0]
    first_copy = max(result_count, 1)
    for item in list(wrapped.users):
        position: Any = item.args[1]
        if position >= first_copy:
            _replace(item, copies[position - first_copy])
        elif result_count > 1:
            item.update_arg(0, call)
        else:
            _replace(item, call)
    wrapped.graph.erase_node(wrapped)


def _replace(old: Node, new: Node | list[Node]) -> None:
    if isinstance(new, Node):
        old.replace_all_uses_with(new)
    else:
        for item in list(old.users):
            _replace(item, new[item.args[1]])  # type: ignore[index]
    old.graph.erase_node(old)
