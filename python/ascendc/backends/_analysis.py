"""What can be told about an ATen graph before it runs."""

from collections.abc import Iterator

import torch
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree

from ascendc.backends import _dynamo


def _tensors_of(node: Node) -> Iterator[torch.Tensor]:
    return (value for value in pytree.tree_leaves(node.meta.get("val")) if isinstance(value, torch.Tensor))


def _is_on_npu(node: Node) -> bool:
    return any(tensor.device.type == "npu" for tensor in _tensors_of(node))


def _is_on_host(node: Node) -> bool:
    return any(tensor.device.type != "npu" for tensor in _tensors_of(node))


def uses_the_npu(module: GraphModule) -> bool:
    return any(map(_is_on_npu, module.graph.nodes))


def mutated_inputs(module: GraphModule) -> set[int]:
    """The graph is functional, so all that it writes to is inputs, directly."""
    written = {argument for node in module.graph.nodes for argument in _dynamo.written_arguments(node)}
    return {index for index, node in enumerate(module.graph.find_nodes(op="placeholder")) if node in written}


def reads_storage_offsets(module: GraphModule) -> bool:
    """Whether the graph addresses an input's storage from its start, so that a copy must keep the input's offset."""
    return any(
        "as_strided" in str(node.target) or "auto_functionalized" in str(node.target) for node in module.graph.nodes
    )


def obstacle_to_capture(module: GraphModule) -> str | None:
    """Why replaying the graph would not equal running it, if it would not."""
    for node in module.graph.nodes:
        if str(node.target) == "with_effects":
            return f"{node.args[1]} has side effects on the host"
    for node in module.graph.nodes:
        if _is_on_host(node):
            # A host scalar is frozen into the capture, which is sound as long as it follows from the graph's key.
            is_plain_scalar = (
                all(tensor.dim() == 0 for tensor in _tensors_of(node))
                and not any(map(_is_on_npu, node.all_input_nodes))
                and not _dynamo.written_arguments(node)
                and torch.Tag.nondeterministic_seeded not in _dynamo.tags(node)
            )
            if not is_plain_scalar:
                return f"'{node.name}' is a tensor on the host"
        if node.meta.get("unbacked_bindings") and any(map(_is_on_npu, node.all_input_nodes)):
            return f"the result of {node.target} depends on values"
        if node.op == "get_attr" and isinstance(getattr(module, str(node.target), None), GraphModule):
            return "it has control flow"
    return None
