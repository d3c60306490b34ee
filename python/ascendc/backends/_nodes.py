"""Reads FX nodes and the schemas of the ops that they call, partly through private torch APIs."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node


def all_nodes(module: GraphModule) -> Iterator[Node]:
    """Yields the nodes of the graph and of its subgraphs, such as the branches of a `cond`."""
    return (node for part in module.modules() if isinstance(part, GraphModule) for node in part.graph.nodes)


def outputs_of(module: GraphModule) -> Any:
    return module.graph.output_node().args[0]


def attribute_of(module: Any, node: Node) -> Any:
    return operator.attrgetter(str(node.target))(module)


def name_of(node: Node) -> str:
    """Returns the name of the function, method or op that the node calls."""
    return str(node.target if node.op == "call_method" else getattr(node.target, "__name__", ""))


def schema_of(node: Node) -> torch.FunctionSchema | None:
    return node.target._schema if isinstance(node.target, torch._ops.OpOverload) else None


def tags(node: Node) -> Sequence[torch.Tag]:
    return node.target.tags if isinstance(node.target, torch._ops.OpOverload) else ()


def is_tagged_random(node: Node) -> bool:
    return torch.Tag.nondeterministic_seeded in tags(node)


def named_arguments(node: Node, schema: torch.FunctionSchema) -> dict[str, Any]:
    """Maps each argument in the schema to the node's value for it, or to None if the node leaves it out."""
    names = [argument.name for argument in schema.arguments]
    return {**dict.fromkeys(names), **dict(zip(names, node.args, strict=False)), **node.kwargs}


def sibling_overloads(op: Any, suffix: str = "") -> list[Any]:
    """Returns the overloads of an ATen op that take the same inputs. The suffix "_" selects its in-place form."""

    def inputs_of(overload: Any) -> list[tuple[str, str]]:
        return [(argument.name, str(argument.type)) for argument in overload._schema.arguments if not argument.is_out]

    packet = getattr(torch.ops.aten, op._opname + suffix, None) if op.namespace == "aten" else None
    return [overload for overload in overloads_of(packet) if inputs_of(overload) == inputs_of(op)]


def overloads_of(packet: Any) -> list[Any]:
    return [] if packet is None else [getattr(packet, name) for name in packet.overloads()]


def out_arguments(overload: Any) -> list[str]:
    return [argument.name for argument in overload._schema.arguments if argument.is_out]
