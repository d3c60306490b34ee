"""Finds the uses of memory in Dynamo's graph that a functional graph cannot express.

This relies on the graph's fake tensors, which share storages just as the real tensors do.
"""

import operator
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.fx import GraphModule, Node

from ascendc.backends import _aliasing, _nodes, _symbolic

_IN_PLACE_OPERATORS = {operator.setitem, operator.iadd, operator.isub, operator.imul, operator.itruediv}


def addressed_inputs(module: GraphModule) -> list[int]:
    """Returns the inputs whose storages an op of the as_strided family accesses."""
    reached = _addressed_storages(module)
    inputs = module.graph.find_nodes(op="placeholder") if reached else []
    return [index for index, node in enumerate(inputs) if _storages([node]) & reached]


def eager_reason(module: GraphModule) -> str | None:
    """Says why AOTAutograd would fail on the graph or change its values, or returns None if it would not."""
    addressed = _addressed_storages(module)
    for node in _nodes.all_nodes(module):
        name = _nodes.name_of(node)
        if not node.args or not _mutates_first_argument(node) or not (views := list(_view_chain(node.args[0]))):
            continue
        if any(map(_repeats_elements, views)):
            return f"{name} writes to an expanded or unfolded tensor"
        if _storages(views) & addressed:  # The functional op's result may have other strides.
            return f"{name} writes to memory that as_strided reaches"
        base = views[-1].meta["example_value"]
        if views[-1].op == "placeholder" and base.requires_grad and base.grad_fn and not _symbolic.is_dense(base):
            # The input would be traced as a dense copy. A reshape of that is a view, where eager makes a copy.
            return f"{name} writes to an input that has gaps and needs a gradient"
        is_random = torch.Tag.nondeterministic_seeded in _tags(name)
        if is_random and not _symbolic.is_contiguous(views[0].meta["example_value"]):
            return f"{name} fills a tensor that is not contiguous, and would draw in another order when compiled"
    return None


def inductor_eager_reason(module: GraphModule) -> str | None:
    """Adds a reason to `eager_reason`: Inductor may compute only a view's elements, but as_strided reads others."""
    for node in filter(_aliasing.is_as_strided, _nodes.all_nodes(module)):
        value = node.all_input_nodes[0].meta["example_value"]
        if not _symbolic.has_storage(value):
            continue
        is_whole = _symbolic.equal(value.numel() * value.element_size(), value.untyped_storage().nbytes())
        if not is_whole or not _symbolic.is_dense(value):
            return "it applies as_strided to a tensor that is only part of its storage"
    return eager_reason(module)


def _mutates_first_argument(node: Node) -> bool:
    """Whether the op changes the argument's elements. `unsqueeze_`, for example, changes only its shape."""
    name = _nodes.name_of(node).partition(".")[0]
    if getattr(node.target, "__module__", None) == "_operator":
        return node.target in _IN_PLACE_OPERATORS
    is_in_place = name.endswith("_") and not name.startswith("__") and name != "requires_grad_"
    return is_in_place and torch.Tag.inplace_view not in _tags(name)


def _tags(name: str) -> set[torch.Tag]:
    """Returns the tags of all overloads of the ATen op with that name, if there is one."""
    packet = getattr(torch.ops.aten, name.partition(".")[0], None)
    return {tag for overload in _nodes.overloads_of(packet) for tag in overload.tags}


def _storages(nodes: Iterable[Any]) -> set[torch.UntypedStorage]:
    values: Iterable[Any] = (node.meta.get("example_value") for node in nodes if isinstance(node, Node))
    return {value.untyped_storage() for value in values if _symbolic.has_storage(value)}


def _addressed_storages(module: GraphModule) -> set[torch.UntypedStorage]:
    strided = filter(_aliasing.is_as_strided, _nodes.all_nodes(module))
    return _storages(source for node in strided for source in node.all_input_nodes)


def _view_chain(node: Any) -> Iterator[Node]:
    """Yields the node, the node that it is a view of, and so on down to the base."""
    storage = _storages([node])
    while storage and _storages([node]) == storage:
        yield node
        node = node.args[0] if node.args else None


def _repeats_elements(node: Node) -> bool:
    value = node.meta["example_value"]
    if _nodes.name_of(node) == "unfold" and len(node.args) == 4:
        size, step = node.args[2:]
        return not (isinstance(size, int) and isinstance(step, int) and step >= size)
    dims = zip(value.shape, value.stride(), strict=True)
    return any(isinstance(stride, int) and stride == 0 and _symbolic.holds(size > 1) for size, stride in dims)
