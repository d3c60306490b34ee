"""Builds the FX graph of one kernel, whose sizes may be symbolic."""

from collections.abc import Iterable, Sequence
from typing import Any

import sympy
import torch
from torch._inductor.codegen.wrapper import pexpr
from torch.fx import Graph, Node
from torch.fx.node import map_aggregate
from torch.utils import _pytree as pytree

from ascendc.backends._inductor.buffers import Value, simplified

aten = torch.ops.aten


class DerivationError(Exception):
    """The kernel's graph cannot be derived. The message completes the sentence "It has no graph, because ..."."""


class Size:
    """A symbolic size among a node's arguments. It prints as a Python expression in the graph's symbols."""

    def __init__(self, expression: sympy.Basic) -> None:
        self.expression = expression

    def __repr__(self) -> str:
        return pexpr(self.expression)


class Builder:
    def __init__(self, device: torch.device) -> None:
        self.graph, self.device = Graph(), device
        self.origins: Sequence[Node] = ()  # The nodes of the whole graph whose source lines new nodes are to cite.

    def emit(self, op: Any, *args: Any, **kwargs: Any) -> Node:
        node = self.graph.create_node("call_function", op, *map_aggregate((args, kwargs), _as_argument))
        node.meta["origins"] = self.origins
        return node

    def flat(self, value: Value, dtype: torch.dtype) -> Node:
        """The value's whole buffer, as a 1-d tensor."""
        size, stride, offset = value.layout
        if value.node.op != "placeholder" or offset != 0:
            memory = self.emit(aten.zeros.default, [value.layout.extent()], dtype=dtype, device=self.device)
            return self.emit(aten.as_strided_scatter.default, memory, value.node, size, stride, offset)
        return self.emit(aten.as_strided.default, value.node, [value.layout.extent()], [1])

    def scattered(self, memory: Node, value: Value) -> Node:
        own = self.emit(aten.clone.default, memory)  # as_strided counts its offset from the start of a storage.
        return self.emit(aten.as_strided_scatter.default, own, value.node, *value.layout)


def symbols_in(nodes: Iterable[Node]) -> set[sympy.Symbol]:
    leaves = pytree.tree_leaves([(node.args, node.kwargs) for node in nodes])
    return {symbol for leaf in leaves if isinstance(leaf, Size) for symbol in leaf.expression.free_symbols}


def _as_argument(value: Any) -> Any:
    if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool):
        value = value.node.expr
    if not isinstance(value, sympy.Basic):
        return value
    value = simplified(value)
    if value.free_symbols:
        return Size(value)
    return int(value) if value.is_Integer else bool(value) if value.is_Boolean else float(value)
