"""Inductor's buffers over time: which value each holds, which FX node that is, and what a kernel call does to them.

A *version* is the name of the buffer that last wrote to some memory. A *root* is the name of that memory.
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


class Lowered(NamedTuple):
    result: Any
    buffers_so_far: int


class Layout(NamedTuple):
    size: tuple[Any, ...]
    stride: tuple[Any, ...]
    offset: Any

    @classmethod
    def of(cls, layout: Any) -> "Layout":
        return cls(
            tuple(map(simplified, layout.size)), tuple(map(simplified, layout.stride)), simplified(layout.offset)
        )

    def extent(self) -> Any:
        return sympy.expand(
            self.offset + 1 + sum((n - 1) * step for n, step in zip(self.size, self.stride, strict=True))
        )


class Owner(NamedTuple):
    """The first FX node whose value is all of a version, and how it lies in the memory."""

    node: Node
    layout: Layout


def simplified(value: Any) -> Any:
    return V.graph.sizevars.simplify(sympy.sympify(value.node.expr if isinstance(value, torch.SymInt) else value))


def nodes_being_called(device: torch.device) -> list[Any]:
    """The C++ generator gathers several fused nodes into one kernel, and the others do not."""
    scheduler = V.graph.scheduler
    group = getattr(scheduler.get_backend(device), "kernel_group", None)
    fused = getattr(group, "scheduled_nodes", None) or filter(None, [scheduler.current_node])
    return list(dict.fromkeys(node for it in fused for node in it.get_nodes()))


class History:
    """Of one lowered graph."""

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

        self.owners: dict[str, Owner] = {}
        self.owned: dict[Node, str] = {}
        for node, lowered in graph.lowered.items():
            if found := self._whole_buffer(node, lowered.result):
                version = self._version_after(found[0], lowered.buffers_so_far)
                if self.owners.setdefault(version, Owner(node, found[1])).node is node:
                    self.owned[node] = version

    def root(self, name: str) -> str:
        return self._roots.get(name, name)

    def layout(self, version: str) -> Layout:
        owner = self.owners.get(version)
        return owner.layout if owner else Layout.of(V.graph.get_buffer(self.root(version)).get_layout())

    def version_seen_by(self, reader: str, name: str) -> str:
        return self._version_after(self.root(name), self._places[reader])

    def is_stale(self, node: Node, reader: Node) -> bool:
        """Whether an op between the two wrote to the node's memory, which the graph's edges do not show."""
        sources = list(_aliasing.sources_of(node))
        return any(it < reader and it not in sources for it in self._writers.get(sources[-1], ()))

    def _version_after(self, root: str, buffer_count: int) -> str:
        return next((it for it in reversed(self._mutations.get(root, ())) if self._places[it] < buffer_count), root)

    def _whole_buffer(self, node: Node, result: Any) -> tuple[str, Layout] | None:
        value, origin = node.meta.get("val"), _aliasing.root_of(node)
        # Inductor may carry out a write to a temporary by making its box hold another value.
        if not isinstance(value, torch.Tensor) or (origin in self._writers and origin.op != "placeholder"):
            return None
        view = _unboxed(result)
        buffer = _unboxed(view.data) if isinstance(view, ir.ReinterpretView) else view
        if not isinstance(buffer, ir.Buffer) or not buffer.has_tensor_output():
            return None
        layout = Layout.of(view.get_layout())
        is_whole = view is buffer or (0 not in layout.stride and simplified(view.get_numel() - buffer.get_numel()) == 0)
        is_alike = value.dtype == view.get_dtype() == buffer.get_dtype() and layout.size == tuple(
            map(simplified, value.shape)
        )
        return (self.root(buffer.get_name()), layout) if is_whole and is_alike else None


class Call:
    """One call of one kernel."""

    def __init__(self, history: History, nodes: list[Any], args: Sequence[Any], reuses: Mapping[str, str]) -> None:
        self.history, self.nodes, self.names = history, nodes, [str(it) for it in args]
        self.computed: dict[str, Any] = {name: node for node in nodes for name in node.get_buffer_names()}
        # Where each root is among the arguments. One that is computed in place shares that with what it overwrites.
        self.positions = {name.removesuffix(".item()"): at for at, name in enumerate(self.names)}
        for name, at in list(self.positions.items()):
            while name in self.computed and (name := reuses.get(name, "")) and self._is_read(name):
                self.positions.setdefault(history.root(name), at)

        self.given: dict[str, None] = {}  # The versions that it reads and does not compute, in order.
        self.needs: dict[str, set[str]] = {}  # Those of them behind each version that it computes.
        for version in self.computed:
            self.needs[version] = set()
            for read in self.reads_of(version):
                self.needs[version] |= self.needs.get(read, {read})
                if read not in self.computed:
                    self.given[read] = None

    def reads_of(self, version: str) -> Iterator[str]:
        for read in self.computed[version].read_writes.reads:
            if not isinstance(read, WeakDep):
                yield self.history.version_seen_by(version, read.name)

    def final_versions(self) -> dict[int, str]:
        """What each argument that it writes holds in the end."""
        roots = {version: self.history.root(version) for version in self.computed}
        return {self.positions[root]: version for version, root in roots.items() if root in self.names}

    def outlives_the_kernel(self, version: str) -> bool:
        buffer = V.graph.scheduler.name_to_buf[version]
        is_used_later = any(user.node not in self.nodes and not user.is_weak for user in buffer.users)
        return is_used_later or bool(buffer.get_mutations() or buffer.get_aliases())

    def _is_read(self, name: str) -> bool:
        root = self.history.root(name)
        return any(self.history.root(it.name) == root for node in self.nodes for it in node.read_writes.reads)


def _unboxed(value: Any) -> Any:
    while isinstance(value, ir.MutableBox):
        value = value.data
    return value
