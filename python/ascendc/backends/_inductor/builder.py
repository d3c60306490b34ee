"""The graph of one kernel while it is being built."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import sympy
import torch
from torch._inductor.codegen.wrapper import pexpr
from torch.fx import Graph, Node
from torch.fx.node import map_aggregate

from ascendc.backends._inductor.buffers import Layout, simplified

aten = torch.ops.aten


class Underivable(Exception):
    """Its text completes "... because"."""


class Value(NamedTuple):
    """A tensor in the graph, and where its elements lie in the buffer that it stands for."""

    node: Node
    layout: Layout


class Size:
    """Stands in a node's arguments for an expression in the graph's symbols."""

    def __init__(self, expression: sympy.Basic) -> None:
        self.expression = expression

    def __repr__(self) -> str:
        return pexpr(self.expression)


class Builder:
    def __init__(self, device: torch.device) -> None:
        self.graph, self.device = Graph(), device
        self.origins: Sequence[Node] = ()  # The nodes of the whole graph that new ones are put down to.

    def emit(self, op: Any, *args: Any, **kwargs: Any) -> Node:
        node = self.graph.create_node("call_function", op, *map_aggregate((args, kwargs), _spelled))
        node.meta["origins"] = self.origins
        return node

    def flat(self, value: Value, dtype: torch.dtype) -> Node:
        """The buffer's memory, from its start."""
        size, stride, offset = value.layout
        if value.node.op != "placeholder" or offset != 0:
            memory = self.emit(aten.zeros.default, [value.layout.extent()], dtype=dtype, device=self.device)
            return self.emit(aten.as_strided_scatter.default, memory, value.node, size, stride, offset)
        return self.emit(aten.as_strided.default, value.node, [value.layout.extent()], [1])

    def scattered(self, memory: Node, value: Value) -> Node:
        own = self.emit(aten.clone.default, memory)  # So that the offset counts from its start.
        return self.emit(aten.as_strided_scatter.default, own, value.node, *value.layout)

    def finish(self, inputs: Sequence[Node], symbols: Sequence[str], outputs: Sequence[Node]) -> Graph:
        """Without the attempts that failed, and named as if it had been traced."""
        graph, needed = Graph(), ancestors(outputs)
        copies = {node: graph.placeholder(f"arg{at}_1") for at, node in enumerate(inputs)}
        for symbol in symbols:
            graph.placeholder(symbol)
        for node in self.graph.nodes:
            if node in needed and node not in copies:
                name = "getitem" if node.target is operator.getitem else node.target.overloadpacket.__name__
                args, kwargs = torch.fx.map_arg((node.args, node.kwargs), copies.__getitem__)
                copies[node] = graph.create_node("call_function", node.target, args, kwargs, name)
        graph.output(tuple(copies[it] for it in outputs))
        return graph


def ancestors(nodes: Iterable[Node]) -> set[Node]:
    """Themselves included."""
    found, waiting = set[Node](), list(nodes)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += node.all_input_nodes
    return found


def symbols_in(nodes: Iterable[Node]) -> set[sympy.Symbol]:
    leaves: list[Any] = []
    for node in nodes:
        map_aggregate((node.args, node.kwargs), leaves.append)
    return {symbol for it in leaves if isinstance(it, Size) for symbol in it.expression.free_symbols}


def _spelled(value: Any) -> Any:
    if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool):
        value = value.node.expr
    if not isinstance(value, sympy.Basic):
        return value
    value = simplified(value)
    if value.free_symbols:
        return Size(value)
    return int(value) if value.is_Integer else bool(value) if value.is_Boolean else float(value)
