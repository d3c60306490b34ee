"""Derives the FX graph of just the ops that were fused into a kernel.

Each buffer that the kernel computes is traced back through the real graph, as far as the kernel's input buffers.
Some buffers are not the value of any node, such as the sum inside a mean. `loops` translates the code that uses those.
"""

import dataclasses
import functools
import operator
from typing import Any

import sympy
import torch
from torch._inductor import ir
from torch._inductor.codegen.wrapper import pexpr
from torch._inductor.virtualized import V
from torch.fx import Node
from torch.utils import _pytree as pytree

from ascendc._accuracy import sources
from ascendc.backends import _aliasing, _nodes
from ascendc.backends._inductor import loops, upstream_format
from ascendc.backends._inductor.buffers import KernelCall, Layout, Value, simplified
from ascendc.backends._inductor.builder import Builder, DerivationError, symbols_in
from ascendc.backends._inductor.relabelling import to_npu
from ascendc.backends._inductor.site import Operand, Site

aten = torch.ops.aten

_FUNCTIONAL_FORMS: dict[Any, Any] = {
    aten.copy_.default: aten.copy.default,
    aten.index_put_.default: aten.index_put.default,
}


def describe(kernel: str, device: int, call: KernelCall) -> Site:
    reads = sorted({call.positions[root] for root in map(call.history.root, call.inputs) if root in call.positions})
    site = Site(kernel, device, repr(call.nodes), call.names, reads, sorted(call.final_versions()))
    try:
        return dataclasses.replace(site, **_Derivation(call, torch.device("npu", device)).fields())
    except Exception as error:  # The graph is only for debugging, so it must never fail a compilation.
        reason = str(error) if isinstance(error, DerivationError) else f"deriving it raised {error!r}"
        return dataclasses.replace(site, why_no_graph=reason)


class _Derivation:
    def __init__(self, call: KernelCall, device: torch.device) -> None:
        self._call, self._history, self._builder = call, call.history, Builder(device)
        self._values: dict[str, Value] = {}
        self._inputs: dict[Node, str] = {}  # Each placeholder's version.
        self._traced: dict[Node, Any] = {}

    def fields(self) -> dict[str, Any]:
        call = self._call
        for version in call.computed:
            self._values[version] = self._from_graph(version) or self._from_loops(version)
        results = [version for _, version in sorted(call.final_versions().items()) if call.outlives_kernel(version)]
        if not results:
            raise DerivationError("it writes no tensor of the graph")
        outputs = [self._values[version] for version in results]
        nodes = sources.ancestors(value.node for value in outputs)
        inputs = sorted(nodes & self._inputs.keys(), key=lambda node: self._input_order(self._inputs[node]))
        input_versions = [self._inputs[node] for node in inputs]
        layouts = [*(value.layout for value in outputs), *map(self._history.layout, input_versions)]
        sizes = sympy.Tuple(*(term for size, stride, offset in layouts for term in (*size, *stride, offset)))
        symbols = self._names_of(symbols_in(nodes) | sizes.free_symbols)
        return {
            "graph": sources.subgraph_source("forward", inputs, [value.node for value in outputs], symbols),
            "symbols": symbols,
            "inputs": [self._operand(version, self._history.layout(version)) for version in input_versions],
            "outputs": list(map(self._output, results, outputs)),
        }

    def _from_graph(self, version: str) -> Value | None:
        if (owner := self._history.owners.get(version)) is None:
            return None
        try:
            node = self._compute(owner.node)
        except DerivationError:
            return None
        # The trace must reach every input that the kernel reads. Otherwise it has redone an earlier kernel's work.
        reached = {self._inputs[source] for source in sources.ancestors([node]) & self._inputs.keys()}
        return Value(node, owner.layout) if self._call.needs[version] <= reached else None

    def _from_loops(self, version: str) -> Value:
        buffer = V.graph.get_buffer(version)
        self._builder.origins = sorted(buffer.origins)
        layout, seen = self._history.layout(version), functools.partial(self._history.version_seen_by, version)
        return loops.translate(buffer, layout, self._builder, lambda name: self._value(seen(name)))

    def _value(self, version: str) -> Value:
        if version not in self._values:
            root = self._history.root(version)
            if version not in self._call.inputs or root not in self._call.positions:
                raise DerivationError(f"it needs {version}, which is not among its arguments")
            node = self._builder.graph.placeholder(version)
            self._inputs[node] = version
            self._values[version] = self._with_computed_slices(root, Value(node, self._history.layout(version)))
        return self._values[version]

    def _with_computed_slices(self, root: str, whole: Value) -> Value:
        """A kernel may fill slices of a concatenation and then read the whole, so those slices are written in first."""
        for name in self._call.computed:
            layout = V.graph.get_buffer(name).get_layout()
            if isinstance(layout, ir.NonOwningLayout) and layout.view.get_name() == root:
                node, place = self._values[name]
                part = Value(node, place._replace(offset=place.offset + simplified(layout.view.get_layout().offset)))
                memory = self._builder.scattered(self._builder.flat(whole, layout.dtype), part)
                whole = Value(self._builder.emit(aten.as_strided.default, memory, *whole.layout), whole.layout)
        return whole

    def _trace(self, node: Node) -> Any:
        if node not in self._traced:
            version, value = self._history.owned.get(node), node.meta.get("val")
            if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool | int | float):
                self._traced[node] = value
            elif version is not None and (version in self._values or version in self._call.inputs):
                self._traced[node] = self._value(version).node
            else:
                self._traced[node] = self._compute(node)
        return self._traced[node]

    def _compute(self, node: Node) -> Node:
        op = _FUNCTIONAL_FORMS.get(node.target, node.target)
        if not _is_repeatable(op) or _aliasing.takes_storage_offsets(node):
            raise DerivationError(f"{node.name} cannot be repeated")
        if any(self._history.is_stale(source, node) for source in node.all_input_nodes):
            raise DerivationError(f"an input of {node.name} is overwritten")
        args, kwargs = torch.fx.map_arg((node.args, node.kwargs), self._trace)
        self._builder.origins = [node]
        if torch.Tag.pointwise in _nodes.tags(node) and isinstance(node.meta.get("val"), torch.Tensor):
            pairs = zip(args, node.args, strict=True)
            args = tuple(upstream_format.expand_explicitly(self._builder, *pair, node) for pair in pairs)
        args, kwargs = pytree.tree_map_only(torch.device, to_npu, (args, kwargs))
        return self._builder.emit(op, *args, **kwargs)

    def _input_order(self, version: str) -> tuple[int, int]:
        names, position = V.graph.graph_input_names, self._call.positions[self._history.root(version)]
        return names.index(version) if version in names else len(names), position

    def _names_of(self, symbols: set[Any]) -> list[str]:
        """The wrapper code passes the symbols to the launch, so each must be one of its variables at that point."""
        known = {symbol for node in self._call.nodes for symbol in node.node.get_free_symbol_uses(unbacked_only=True)}
        for value in V.graph.graph_inputs.values():
            known.update([*value.get_size(), *value.get_stride()] if isinstance(value, ir.TensorBox) else [value])
        if unknown := symbols - known:
            raise DerivationError(f"the size {min(map(str, unknown))} is not known where it is called")
        return sorted(map(str, symbols))

    def _operand(self, version: str, layout: Layout) -> Operand:
        root = self._history.root(version)
        buffer, (size, stride, offset) = V.graph.get_buffer(root), layout
        dtype, device = str(buffer.get_dtype()).removeprefix("torch."), str(to_npu(buffer.get_device_or_error()))
        position = self._call.positions[root]
        return Operand(position, dtype, [*map(pexpr, size)], [*map(pexpr, stride)], pexpr(offset), device)

    def _output(self, version: str, value: Value) -> Operand:
        nodes = sorted(sources.ancestors([value.node]))
        lines = sources.user_lines(origin for node in nodes for origin in node.meta.get("origins", ()))
        is_random = any(map(_is_random, nodes))
        return dataclasses.replace(self._operand(version, value.layout), lines=lines, is_random=is_random)


def _is_repeatable(op: Any) -> bool:
    """Whether the op's result depends only on its arguments, or on those and random numbers."""
    if not isinstance(op, torch._ops.OpOverload):
        return op is operator.getitem
    return op.namespace in ("aten", "prims") and not op._schema.is_mutable and "empty" not in op.name()


def _is_random(node: Node) -> bool:
    return torch.Tag.nondeterministic_seeded in _nodes.tags(node) or "inductor_rand" in str(node.target)
