"""What Dynamo's graph does with memory that a functional graph cannot express.

The graph's fake tensors share storages as the real ones do.
"""

import operator
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.fx import GraphModule, Node

from ascendc.backends import _aliasing, _symbolic

_IN_PLACE_OPERATORS = {operator.setitem, operator.iadd, operator.isub, operator.imul, operator.itruediv}


def addressed_inputs(module: GraphModule) -> list[int]:
    """The inputs whose storages the as_strided family reaches."""
    reached = _addressed_storages(module)
    inputs = module.graph.find_nodes(op="placeholder") if reached else []
    return [index for index, node in enumerate(inputs) if _storages([node]) & reached]


def obstacle_to_compiling(module: GraphModule) -> str | None:
    """Why AOTAutograd would fail on the graph or change its values, if it would."""
    addressed = _addressed_storages(module)
    for node in _nodes(module):
        name = _aliasing.name_of(node)
        if not node.args or not _writes_to_its_first_argument(node) or not (views := list(_views_behind(node.args[0]))):
            continue
        if any(map(_repeats_elements, views)):
            return f"{name} writes to an expanded or unfolded tensor"
        if _storages(views) & addressed:  # The functional op's result may have other strides.
            return f"{name} writes to memory that as_strided reaches"
        base = views[-1].meta["example_value"]
        if views[-1].op == "placeholder" and base.requires_grad and base.grad_fn and not _symbolic.is_dense(base):
            # It would be traced as a copy with no gaps, which reshape aliases where it copies the input.
            return f"{name} writes to an input that has gaps and needs a gradient"
        is_random = torch.Tag.nondeterministic_seeded in _tags(name)
        if is_random and not _symbolic.is_contiguous(views[0].meta["example_value"]):
            return f"{name} fills a tensor that is not contiguous, and would draw in another order when compiled"
    return None


def obstacle_to_inductor(module: GraphModule) -> str | None:
    """Inductor may compute only the elements that a view has, and as_strided reads the others."""
    for node in filter(_aliasing.is_as_strided, _nodes(module)):
        value = node.all_input_nodes[0].meta["example_value"]
        if not _symbolic.has_storage(value):
            continue
        is_whole = _symbolic.equal(value.numel() * value.element_size(), value.untyped_storage().nbytes())
        if not is_whole or not _symbolic.is_dense(value):
            return "it applies as_strided to a tensor that is only part of its storage"
    return obstacle_to_compiling(module)


def _writes_to_its_first_argument(node: Node) -> bool:
    """To its elements, unlike `unsqueeze_`."""
    name = _aliasing.name_of(node).partition(".")[0]
    if getattr(node.target, "__module__", None) == "_operator":
        return node.target in _IN_PLACE_OPERATORS
    is_in_place = name.endswith("_") and not name.startswith("__") and name != "requires_grad_"
    return is_in_place and torch.Tag.inplace_view not in _tags(name)


def _tags(name: str) -> set[torch.Tag]:
    """Of all overloads of the ATen op with that name, if there is one."""
    op = getattr(torch.ops.aten, name.partition(".")[0], None)
    return set() if op is None else {tag for overload in op.overloads() for tag in getattr(op, overload).tags}


def _nodes(module: GraphModule) -> Iterator[Node]:
    return (node for part in module.modules() if isinstance(part, GraphModule) for node in part.graph.nodes)


def _storages(nodes: Iterable[Any]) -> set[torch.UntypedStorage]:
    values: Iterable[Any] = (node.meta.get("example_value") for node in nodes if isinstance(node, Node))
    return {value.untyped_storage() for value in values if _symbolic.has_storage(value)}


def _addressed_storages(module: GraphModule) -> set[torch.UntypedStorage]:
    return _storages(
        source for node in filter(_aliasing.is_as_strided, _nodes(module)) for source in node.all_input_nodes
    )


def _views_behind(node: Any) -> Iterator[Node]:
    """The node, the one that it is a view of, and so on."""
    storage = _storages([node])
    while storage and _storages([node]) == storage:
        yield node
        node = node.args[0] if node.args else None


def _repeats_elements(node: Node) -> bool:
    value = node.meta["example_value"]
    if _aliasing.name_of(node) == "unfold" and len(node.args) == 4:
        size, step = node.args[2:]
        return not (isinstance(size, int) and isinstance(step, int) and step >= size)
    dims = zip(value.shape, value.stride(), strict=True)
    return any(isinstance(stride, int) and stride == 0 and _symbolic.holds(size > 1) for size, stride in dims)
