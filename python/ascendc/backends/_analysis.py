"""Finds which devices a graph uses and whether it can be captured, without running it."""

import torch
from torch.fx import GraphModule, Node

from ascendc._tensors import is_on_npu, tensors_in
from ascendc.backends import _aliasing, _nodes, _symbolic


def _tensors_of(node: Node) -> list[torch.Tensor]:
    return tensors_in(node.meta.get("val", node.meta.get("example_value")))  # Dynamo's graphs use the second key.


def _has_npu_result(node: Node) -> bool:
    return any(map(is_on_npu, _tensors_of(node)))


def computes_on_npu(module: GraphModule) -> bool:
    return any(_has_npu_result(node) for node in module.graph.nodes if node.users and node.op != "output")


def has_npu_tensors(module: GraphModule) -> bool:
    return any(map(_has_npu_result, module.graph.nodes))


def npu_indices(module: GraphModule) -> list[int]:
    devices = {tensor.device for node in module.graph.nodes for tensor in _tensors_of(node)}
    return sorted({device.index or 0 for device in devices if device.type == "npu"})


def is_random(node: Node) -> bool:
    """Whether the op draws random numbers. Attention is tagged as random, but draws only if it has dropout."""
    schema = _nodes.schema_of(node)
    return bool(
        schema and _nodes.is_tagged_random(node) and _nodes.named_arguments(node, schema).get("dropout_p", True)
    )


def propagate_values(module: GraphModule) -> None:
    """Gives fake values to the nodes that a user's pass has added."""
    for node in module.graph.nodes:
        if node.op == "get_attr" and "val" not in node.meta:
            constant = _nodes.attribute_of(module, node)
            is_tensor = isinstance(constant, torch.Tensor)
            node.meta["val"] = _symbolic.fake_like(module.graph, constant) if is_tensor else constant
        elif node.op in ("call_function", "call_method") and "val" not in node.meta:
            args, kwargs = _symbolic.value_of((node.args, node.kwargs))
            function = node.target if node.op == "call_function" else getattr(type(args[0]), node.target)
            node.meta["val"] = _symbolic.evaluate(module.graph, function, *args, **kwargs)


def uncapturable_reason(module: GraphModule) -> str | None:
    """Says why a replay of the graph would differ from running it, or returns None if it would not."""
    for node in module.graph.nodes:
        if str(node.target) == "with_effects":
            return f"{node.args[1]} has side effects on the host"
    if len(devices := npu_indices(module)) > 1:
        return f"it uses {' and '.join(f'npu:{index}' for index in devices)}, and a graph covers one device"
    for node in module.graph.nodes:
        tensors = _tensors_of(node)
        if not all(map(is_on_npu, tensors)) and node.op != "output" and (node.users or node.op != "placeholder"):
            # A capture freezes a host scalar. That is sound if the scalar depends only on the capture's key.
            is_plain_scalar = (
                all(tensor.dim() == 0 for tensor in tensors)
                and not any(map(_has_npu_result, node.all_input_nodes))
                and all(_aliasing.root_of(target).op != "placeholder" for target in _aliasing.written_arguments(node))
                and not _nodes.is_tagged_random(node)
            )
            if not is_plain_scalar:
                return f"'{node.name}' is a tensor on the host"
        if node.meta.get("unbacked_bindings") and any(map(_has_npu_result, node.all_input_nodes)):
            return f"the result of {node.target} depends on values"
        if node.op == "get_attr" and isinstance(_nodes.attribute_of(module, node), GraphModule):
            return "it has control flow"
    return None
