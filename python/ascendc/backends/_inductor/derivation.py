"""The FX graph of just the ops that were fused into a kernel.

Each buffer that the kernel computes is traced back through the real graph, as far as the buffers that it is given. But
some buffers are no node's value, such as the sum inside a mean. What writes or reads those comes from `loops`.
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

from ascendc._accuracy import sources
from ascendc.backends import _aliasing, _dynamo
from ascendc.backends._inductor import loops
from ascendc.backends._inductor.buffers import Call, simplified
from ascendc.backends._inductor.builder import Builder, Underivable, Value, ancestors, symbols_in
from ascendc.backends._inductor.relabelling import relabelled, to_npu
from ascendc.backends._inductor.site import Operand, Site

aten = torch.ops.aten

_FUNCTIONAL_FORMS: dict[Any, Any] = {
    aten.copy_.default: aten.copy.default,
    aten.index_put_.default: aten.index_put.default,
}


def describe(kernel: str, device: int, call: Call) -> Site:
    reads = sorted({call.positions[root] for root in map(call.history.root, call.given) if root in call.positions})
    site = Site(kernel, device, repr(call.nodes), call.names, reads, sorted(call.final_versions()))
    try:
        return dataclasses.replace(site, **_Derivation(call, torch.device("npu", device)).fields())
    except Underivable as error:
        return dataclasses.replace(site, why_no_graph=str(error))
    except Exception as error:  # The graph is an aid, and the lack of one must never fail a compilation.
        return dataclasses.replace(site, why_no_graph=f"deriving it raised {error!r}")


class _Derivation:
    def __init__(self, call: Call, device: torch.device) -> None:
        self._call, self._history, self._builder = call, call.history, Builder(device)
        self._values: dict[str, Value] = {}
        self._inputs: dict[Node, str] = {}  # Each placeholder's version.
        self._traced: dict[Node, Any] = {}

    def fields(self) -> dict[str, Any]:
        call = self._call
        for version in call.computed:
            self._values[version] = self._from_the_graph(version) or self._from_the_loops(version)
        results = {at: it for at, it in sorted(call.final_versions().items()) if call.outlives_the_kernel(it)}
        if not results:
            raise Underivable("what it writes is no tensor of the graph")
        outputs = [self._values[version] for version in results.values()]
        nodes = ancestors(it.node for it in outputs)
        inputs = sorted(nodes & self._inputs.keys(), key=lambda it: self._rank(self._inputs[it]))
        given = [(self._inputs[it], Value(it, self._history.layout(self._inputs[it]))) for it in inputs]
        layouts = [value.layout for value in outputs] + [value.layout for _, value in given]
        sizes = sympy.Tuple(*(it for size, stride, offset in layouts for it in (*size, *stride, offset)))
        symbols = self._names_of(symbols_in(nodes) | sizes.free_symbols)
        return {
            "graph": sources.text_of(self._builder.finish(inputs, symbols, [it.node for it in outputs])),
            "symbols": symbols,
            "inputs": [self._operand(version, value) for version, value in given],
            "outputs": [self._output(version, self._values[version]) for version in results.values()],
        }

    def _from_the_graph(self, version: str) -> Value | None:
        if (owner := self._history.owners.get(version)) is None:
            return None
        try:
            node = self._compute(owner.node)
        except Underivable:
            return None
        # Otherwise the trace has passed by a buffer that the kernel reads, and redone an earlier kernel's work.
        reached = {self._inputs[it] for it in ancestors([node]) if it in self._inputs}
        return Value(node, owner.layout) if self._call.needs[version] <= reached else None

    def _from_the_loops(self, version: str) -> Value:
        buffer = V.graph.get_buffer(version)
        self._builder.origins = sorted(buffer.origins)
        seen = functools.partial(self._history.version_seen_by, version)
        return loops.translate(buffer, self._history.layout(version), self._builder, lambda it: self._value(seen(it)))

    def _value(self, version: str) -> Value:
        if version not in self._values:
            root = self._history.root(version)
            if version not in self._call.given or root not in self._call.positions:
                raise Underivable(f"it needs {version}, which is not among its arguments")
            node = self._builder.graph.placeholder(version)
            self._inputs[node] = version
            self._values[version] = self._with_its_parts(root, Value(node, self._history.layout(version)))
        return self._values[version]

    def _with_its_parts(self, root: str, whole: Value) -> Value:
        """A kernel may fill slices of a concatenation, and then read it."""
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
            elif version is not None and (version in self._values or version in self._call.given):
                self._traced[node] = self._value(version).node
            else:
                self._traced[node] = self._compute(node)
        return self._traced[node]

    def _compute(self, node: Node) -> Node:
        op = _FUNCTIONAL_FORMS.get(node.target, node.target)
        if not _is_plain(op) or _aliasing.counts_from_the_storage(node):
            raise Underivable(f"{node.name} cannot be repeated")
        if any(self._history.is_stale(it, node) for it in node.all_input_nodes):
            raise Underivable(f"an input of {node.name} is overwritten")
        args, kwargs = torch.fx.map_arg((node.args, node.kwargs), self._trace)
        self._builder.origins = [node]
        if torch.Tag.pointwise in _dynamo.tags(node) and isinstance(node.meta.get("val"), torch.Tensor):
            args = tuple(self._broadcast(traced, it, node) for traced, it in zip(args, node.args, strict=True))
        args, kwargs = torch.fx.node.map_aggregate(
            (args, kwargs), lambda it: relabelled(it, to_npu) if isinstance(it, torch.device) else it
        )
        return self._builder.emit(op, *args, **kwargs)

    def _broadcast(self, traced: Any, argument: Any, user: Node) -> Any:
        """As upstream's graphs do. Not a scalar, whose dtype would then count for more."""
        value = argument.meta.get("val") if isinstance(argument, Node) else None
        if not isinstance(value, torch.Tensor) or value.dim() == 0:
            return traced
        shape = list(map(simplified, user.meta["val"].shape))
        is_whole = list(map(simplified, value.shape)) == shape
        return traced if is_whole else self._builder.emit(aten.expand.default, traced, shape)

    def _rank(self, version: str) -> tuple[int, int]:
        names, position = V.graph.graph_input_names, self._call.positions[self._history.root(version)]
        return names.index(version) if version in names else len(names), position

    def _names_of(self, symbols: set[Any]) -> list[str]:
        """The launch will pass them, so they must be variables of the wrapper by then."""
        known = {it for node in self._call.nodes for it in node.node.get_free_symbol_uses(unbacked_only=True)}
        for value in V.graph.graph_inputs.values():
            known.update([*value.get_size(), *value.get_stride()] if isinstance(value, ir.TensorBox) else [value])
        if unknown := symbols - known:
            raise Underivable(f"the size {min(map(str, unknown))} is not known where it is called")
        return sorted(map(str, symbols))

    def _operand(self, version: str, value: Value) -> Operand:
        root = self._history.root(version)
        buffer, (size, stride, offset) = V.graph.get_buffer(root), value.layout
        dtype, device = str(buffer.get_dtype()).removeprefix("torch."), str(to_npu(buffer.get_device_or_error()))
        return Operand(
            self._call.positions[root], dtype, [*map(pexpr, size)], [*map(pexpr, stride)], pexpr(offset), device
        )

    def _output(self, version: str, value: Value) -> Operand:
        nodes = sorted(ancestors([value.node]))
        lines = sources.lines_behind(origin for it in nodes for origin in it.meta.get("origins", ()))
        return dataclasses.replace(self._operand(version, value), lines=lines, is_random=any(map(_is_random, nodes)))


def _is_plain(op: Any) -> bool:
    """Whether its result follows from its arguments alone, or from them and random numbers."""
    if not isinstance(op, torch._ops.OpOverload):
        return op is operator.getitem
    return op.namespace in ("aten", "prims") and not op._schema.is_mutable and "empty" not in op.name()


def _is_random(node: Node) -> bool:
    return torch.Tag.nondeterministic_seeded in _dynamo.tags(node) or "inductor_rand" in str(node.target)
