"""Lets the producers of a concatenation write straight into its result."""

from typing import Any

import torch
from torch.fx import Graph, Node

from ascendc.backends import _nodes
from ascendc.backends._symbolic import Size, emit, equal, evaluate, same_layout

aten = torch.ops.aten

_RESHAPES = (aten.view.default, aten._unsafe_view.default)
_PRODUCTS = (aten.mm.default, aten.addmm.default)


def remove(graph: Graph) -> None:
    for cat in graph.find_nodes(op="call_function", target=aten.cat.default):
        parts, whole = list(cat.args[0]), cat.meta["val"]
        values = [part.meta["val"] for part in parts]
        kinds = {(value.dim(), value.dtype, value.device) for value in (whole, *values)}
        if len(kinds) > 1 or len(set(parts)) < len(parts):
            continue
        dim = (cat.args[1] if len(cat.args) > 1 else cat.kwargs.get("dim", 0)) % whole.dim()
        producers = [_producer_of(part, whole, dim) for part in parts]
        if all(producers):  # Otherwise the copies that remain cost more than the one cat.
            with graph.inserting_before(cat):
                cat.replace_all_uses_with(_write_in_place(graph, whole, dim, values, producers))


def _write_in_place(graph: Graph, whole: torch.Tensor, dim: int, parts: list[torch.Tensor], producers: Any) -> Node:
    layout = list(whole.shape), list(whole.stride())
    result = emit(graph, aten.empty_strided.default, *layout, dtype=whole.dtype, device=whole.device)
    start: Size = 0
    for part, producer in zip(parts, producers, strict=True):
        place = emit(graph, aten.slice.Tensor, result, dim, start, start + part.shape[dim])
        if not equal(producer.meta["val"].shape, part.shape):
            place = emit(graph, aten.view.default, place, list(producer.meta["val"].shape))
        out_form = _out_form(producer)
        (name,) = _nodes.out_arguments(out_form)
        graph.call_function(out_form, producer.args, {**producer.kwargs, name: place}).meta["val"] = place.meta["val"]
        start = start + part.shape[dim]
    return result


def _producer_of(part: Node, whole: torch.Tensor, dim: int) -> Node | None:
    producer: Any = part.args[0] if part.target in _RESHAPES else part
    if len(part.users) > 1 or len(producer.users) > 1 or _out_form(producer) is None:
        return None
    if producer is not part:  # The part is reshaped, like a linear layer's result. That must keep its last dimension.
        made, given = producer.meta["val"], part.meta["val"]
        is_contiguous = same_layout(whole, evaluate(part.graph, whole.new_empty, whole.shape))
        if dim != whole.dim() - 1 or not made.dim() or not is_contiguous or not equal(made.shape[-1], given.shape[-1]):
            return None
    return producer


def _out_form(node: Node) -> Any:
    if node.target not in _PRODUCTS and torch.Tag.pointwise not in _nodes.tags(node):
        return None
    for overload in _nodes.sibling_overloads(node.target):
        # A generated out= form saves nothing, because it calls the functional op and copies the result.
        if len(_nodes.out_arguments(overload)) == 1 and torch.Tag.generated not in overload.tags:
            return overload
    return None
