"""What can be told about an ATen graph before it runs."""

from collections.abc import Iterator

import torch
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree

from ascendc.backends import _aliasing, _dynamo, _symbolic


def _tensors_of(node: Node) -> Iterator[torch.Tensor]:
    traced = node.meta.get("val", node.meta.get("example_value"))  # The latter in Dynamo's graphs.
    return (value for value in pytree.tree_leaves(traced) if isinstance(value, torch.Tensor))


def _is_on_npu(node: Node) -> bool:
    return any(tensor.device.type == "npu" for tensor in _tensors_of(node))


def _is_on_host(node: Node) -> bool:
    return any(tensor.device.type != "npu" for tensor in _tensors_of(node))


def uses_the_npu(module: GraphModule) -> bool:
    return any(_is_on_npu(node) for node in module.graph.nodes if node.users and node.op != "output")


def mentions_the_npu(module: GraphModule) -> bool:
    return any(map(_is_on_npu, module.graph.nodes))


def npu_indices(module: GraphModule) -> list[int]:
    devices = {tensor.device for node in module.graph.nodes for tensor in _tensors_of(node)}
    return sorted({it.index or 0 for it in devices if it.type == "npu"})


def is_random(module: GraphModule) -> bool:
    """Attention is tagged as random, but is so only with dropout."""

    def draws(node: Node) -> bool:
        schema = _dynamo.schema_of(node)
        if schema is None or torch.Tag.nondeterministic_seeded not in _dynamo.tags(node):
            return False
        given = {**dict(zip((it.name for it in schema.arguments), node.args, strict=False)), **node.kwargs}
        return all(it.name != "dropout_p" for it in schema.arguments) or bool(given.get("dropout_p"))

    return any(map(draws, module.graph.nodes))


def propagate_values(module: GraphModule) -> None:
    """Gives fake values to the nodes that a user's pass has added."""
    for node in module.graph.nodes:
        if node.op == "get_attr" and "val" not in node.meta:
            constant = _dynamo.attribute_of(module, node)
            is_tensor = isinstance(constant, torch.Tensor)
            node.meta["val"] = _symbolic.fake_like(module.graph, constant) if is_tensor else constant
        elif node.op in ("call_function", "call_method") and "val" not in node.meta:
            args, kwargs = _symbolic.value_of((node.args, node.kwargs))
            function = node.target if node.op == "call_function" else getattr(type(args[0]), node.target)
            node.meta["val"] = _symbolic.evaluate(module.graph, function, *args, **kwargs)


def obstacle_to_capture(module: GraphModule) -> str | None:
    """Why replaying the graph would not equal running it, if it would not."""
    for node in module.graph.nodes:
        if str(node.target) == "with_effects":
            return f"{node.args[1]} has side effects on the host"
    if len(devices := npu_indices(module)) > 1:
        return f"it uses {' and '.join(f'npu:{it}' for it in devices)}, and a graph covers one device"
    for node in module.graph.nodes:
        if _is_on_host(node) and node.op != "output" and (node.users or node.op != "placeholder"):
            # A host scalar is frozen into the capture, which is sound as long as it follows from the graph's key.
            is_plain_scalar = (
                all(tensor.dim() == 0 for tensor in _tensors_of(node))
                and not any(map(_is_on_npu, node.all_input_nodes))
                and all(_aliasing.root_of(it).op != "placeholder" for it in _aliasing.written_arguments(node))
                and torch.Tag.nondeterministic_seeded not in _dynamo.tags(node)
            )
            if not is_plain_scalar:
                return f"'{node.name}' is a tensor on the host"
        if node.meta.get("unbacked_bindings") and any(map(_is_on_npu, node.all_input_nodes)):
            return f"the result of {node.target} depends on values"
        if node.op == "get_attr" and isinstance(_dynamo.attribute_of(module, node), GraphModule):
            return "it has control flow"
    return None
