"""Describes a captured graph, as text or as a Chrome trace."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

# In the order of the runtime's AscendcOwner.
_IN_POOL, _IN_TENSOR, _FREED, _IN_NODE = _OWNERS = ("graph pool", "tensor", "FREED", "copied into the node")


class Operand(NamedTuple):
    name: str
    address: int
    size: int
    owner: str


class Node(NamedTuple):
    name: str
    op_name: str
    scalars: str
    site: str
    stream_id: int
    blocks: int
    task_group: int  # Negative if the node is in no task group.
    operands: list[Operand]


class Explanation(str):
    """A string that a REPL or a notebook shows without quotes or escapes."""

    def __repr__(self) -> str:
        return str(self)


def nodes_from(rows: Iterable[Any]) -> list[Node]:
    """Converts what `_runtime.Graph.nodes` returns."""
    return [
        Node._make([*fields, [Operand(name, address, size, _OWNERS[owner]) for name, address, size, owner in operands]])
        for *fields, operands in rows
    ]


def explain(nodes: Sequence[Node], pool: tuple[int, int]) -> Explanation:
    def bytes_in(owner: str) -> int:
        return _bytes_covered(operand for node in nodes for operand in node.operands if operand.owner == owner)

    memory = f"Memory: {bytes_in(_IN_POOL)} bytes in graph pool {pool}, {bytes_in(_IN_TENSOR)} bytes of other tensors"
    lines = [
        f"NPUGraph of {len(nodes)} node{'s' * (len(nodes) != 1)}",
        memory + (f", {freed} bytes that have been FREED" if (freed := bytes_in(_FREED)) else ""),
    ]
    for position, node in enumerate(nodes):
        title = f"kernel {node.name}[{node.blocks}]" if node.blocks else node.name
        group = f"in task group {node.task_group}" if node.task_group >= 0 else ""
        context = [node.op_name and f"of {node.op_name}", group, node.site and f"at {node.site}"]
        lines.append(" ".join([f"{position}: {title}", *filter(None, context)]))
        for name, address, size, owner in node.operands:
            if owner != _IN_NODE:
                lines.append(f"    {name}: {size} bytes at {address:#x} ({owner})")
        if node.scalars:
            lines.append(f"    frozen{' until updated' if group else ''}: {node.scalars}")
    return Explanation("\n".join(lines))


def trace(nodes: Sequence[Node]) -> list[dict[str, Any]]:
    """Chrome's trace events: a track for each stream, and a microsecond for each node, in order."""
    events = []
    for position, node in enumerate(nodes):
        memory = [{"name": name, "address": hex(address), "bytes": size} for name, address, size, _ in node.operands]
        details = {"op": node.op_name or node.name, "operands": memory, "frozen": node.scalars, "site": node.site}
        group = {"task_group": node.task_group} if node.task_group >= 0 else {}
        place = {"ts": position, "dur": 1, "pid": 1, "tid": node.stream_id}
        events.append({"name": node.name, "ph": "X", **place, "args": {**details, **group}})
    return events


def _bytes_covered(operands: Iterable[Operand]) -> int:
    total = reached = 0
    for start, end in sorted((operand.address, operand.address + operand.size) for operand in operands):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total
