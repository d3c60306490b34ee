"""Tracks which FX node's value each of Inductor's buffers holds, and which buffers a kernel call reads and writes.

Inductor gives each in-place write a new buffer name. A *root* is the name of the buffer that owns the memory, and a
*version* is the name of the buffer that last wrote to it.
"""

import collections
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import sympy
import torch
from torch._inductor import ir
from torch._inductor.dependencies import WeakDep
from torch._inductor.virtualized import V
from torch.fx import Node

from ascendc.backends import _aliasing


class Layout(NamedTuple):
    size: tuple[Any, ...]
    stride: tuple[Any, ...]
    offset: Any

    @classmethod
    def of(cls, layout: Any) -> "Layout":
        size, stride = (tuple(map(simplified, terms)) for terms in (layout.size, layout.stride))
        return cls(size, stride, simplified(layout.offset))

    def extent(self) -> Any:
        last = sum((size - 1) * stride for size, stride in zip(self.size, self.stride, strict=True))
        return sympy.expand(self.offset + last + 1)


class Value(NamedTuple):
    """A node whose tensor is the whole of a buffer, and the layout of its elements in that buffer's memory."""

    node: Node
    layout: Layout


def simplified(value: Any) -> Any:
    return V.graph.sizevars.simplify(sympy.sympify(value.node.expr if isinstance(value, torch.SymInt) else value))


def current_kernel_nodes(device: torch.device) -> list[Any]:
    """The scheduler nodes of the kernel being generated. Only the C++ generator puts several fused nodes in one."""
    scheduler = V.graph.scheduler
    group = getattr(scheduler.get_backend(device), "kernel_group", None)
    fused = getattr(group, "scheduled_nodes", None) or filter(None, [scheduler.current_node])
    return list(dict.fromkeys(node for parent in fused for node in parent.get_nodes()))


class BufferHistory:
    """The versions of every buffer in one lowered graph."""

    def __init__(self, graph: Any) -> None:
        self._roots: Mapping[str, str] = graph.scheduler.mutation_real_name
        self._places = {buffer.get_name(): place for place, buffer in enumerate(graph.buffers)}
        self._mutations = collections.defaultdict[str, list[str]](list)
        for name in filter(self._roots.__contains__, self._places):
            self._mutations[self._roots[name]].append(name)

        self._writers = collections.defaultdict[Node, list[Node]](list)
        for node in graph.lowered:
            for argument in _aliasing.written_arguments(node):
                self._writers[_aliasing.root_of(argument)].append(node)

        self.owners: dict[str, Value] = {}  # For each version, the first node that has it as its value.
        for node, (result, buffer_count) in graph.lowered.items():
            if found := self._whole_buffer(node, result):
                root, layout = found
                self.owners.setdefault(self._version_after(root, buffer_count), Value(node, layout))
        self.owned = {owner.node: version for version, owner in self.owners.items()}

    def root(self, name: str) -> str:
        return self._roots.get(name, name)

    def layout(self, version: str) -> Layout:
        owner = self.owners.get(version)
        return owner.layout if owner else Layout.of(V.graph.get_buffer(self.root(version)).get_layout())

    def version_seen_by(self, reader: str, name: str) -> str:
        return self._version_after(self.root(name), self._places[reader])

    def is_stale(self, node: Node, reader: Node) -> bool:
        """Whether an op before `reader` overwrote the value of `node`. The graph's edges do not show such writes."""
        sources = list(_aliasing.sources_of(node))
        return any(writer < reader and writer not in sources for writer in self._writers.get(sources[-1], ()))

    def _version_after(self, root: str, buffer_count: int) -> str:
        latest_first = reversed(self._mutations.get(root, ()))
        return next((version for version in latest_first if self._places[version] < buffer_count), root)

    def _whole_buffer(self, node: Node, result: Any) -> tuple[str, Layout] | None:
        value, origin = node.meta.get("val"), _aliasing.root_of(node)
        # A mutated temporary is skipped, because Inductor may implement the write by rebinding its box to a new value.
        if not isinstance(value, torch.Tensor) or (origin in self._writers and origin.op != "placeholder"):
            return None
        view = _unboxed(result)
        buffer = _unboxed(view.data) if isinstance(view, ir.ReinterpretView) else view
        if not isinstance(buffer, ir.Buffer) or not buffer.has_tensor_output():
            return None
        layout = Layout.of(view.get_layout())
        is_whole = view is buffer or (0 not in layout.stride and simplified(view.get_numel() - buffer.get_numel()) == 0)
        shape = tuple(map(simplified, value.shape))
        is_alike = value.dtype == view.get_dtype() == buffer.get_dtype() and layout.size == shape
        return (self.root(buffer.get_name()), layout) if is_whole and is_alike else None


class KernelCall:
    """One call of one kernel."""

    def __init__(
        self, history: BufferHistory, nodes: list[Any], args: Sequence[Any], reuses: Mapping[str, str]
    ) -> None:
        self.history, self.nodes, self.names = history, nodes, list(map(str, args))
        self.computed: dict[str, Any] = {name: node for node in nodes for name in node.get_buffer_names()}
        # Each root's position among the arguments. A buffer computed in place shares it with the one it overwrites.
        self.positions = {name.removesuffix(".item()"): position for position, name in enumerate(self.names)}
        for name, position in list(self.positions.items()):
            while name in self.computed and (name := reuses.get(name, "")) and self._is_read(name):
                self.positions.setdefault(history.root(name), position)

        self.inputs: dict[str, None] = {}  # The versions that the kernel reads but does not compute, in order.
        self.needs: dict[str, set[str]] = {}  # For each computed version, the inputs that it depends on.
        for version in self.computed:
            self.needs[version] = set()
            for read in self.reads_of(version):
                self.needs[version] |= self.needs.get(read, {read})
                if read not in self.computed:
                    self.inputs[read] = None

    def reads_of(self, version: str) -> Iterator[str]:
        for read in self.computed[version].read_writes.reads:
            if not isinstance(read, WeakDep):
                yield self.history.version_seen_by(version, read.name)

    def final_versions(self) -> dict[int, str]:
        """For the position of each argument that the kernel writes, the version that it holds afterwards."""
        roots = {version: self.history.root(version) for version in self.computed}
        return {self.positions[root]: version for version, root in roots.items() if root in self.names}

    def outlives_kernel(self, version: str) -> bool:
        buffer = V.graph.scheduler.name_to_buf[version]
        is_used_later = any(user.node not in self.nodes and not user.is_weak for user in buffer.users)
        return is_used_later or bool(buffer.get_mutations() or buffer.get_aliases())

    def _is_read(self, name: str) -> bool:
        root = self.history.root(name)
        return any(self.history.root(read.name) == root for node in self.nodes for read in node.read_writes.reads)


def _unboxed(value: Any) -> Any:
    while isinstance(value, ir.MutableBox):
        value = value.data
    return value
