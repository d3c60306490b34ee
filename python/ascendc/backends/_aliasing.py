"""Finds which nodes of an ATen graph share memory, and which nodes write to it."""

import operator
from collections.abc import Iterator

import torch
from torch.fx import Graph, Node

from ascendc.backends import _nodes

aten = torch.ops.aten

# These ops return views, although their schemas do not say so.
_UNDECLARED_VIEWS = (aten._unsafe_view.default, aten.unsafe_split.Tensor, aten.unsafe_split_with_sizes.default)
_METADATA_QUERIES = (aten.sym_size.int, aten.sym_stride.int, aten.sym_numel.default, aten.sym_storage_offset.default)


def is_view(node: Node) -> bool:
    """Whether the node is a view of its first argument. A list of views counts, as does each item taken from one."""
    if node.target is operator.getitem:
        return isinstance(node.args[0], Node) and is_view(node.args[0])
    schema = _nodes.schema_of(node)
    if schema is None or not schema.arguments or not node.args or not isinstance(node.args[0], Node):
        return False
    alias = schema.arguments[0].alias_info
    return node.target in _UNDECLARED_VIEWS or (alias is not None and not alias.is_write)


def written_arguments(node: Node) -> list[Node]:
    schema = _nodes.schema_of(node)
    if schema is None or not schema.is_mutable:
        return []
    values = _nodes.named_arguments(node, schema)
    written: list[Node] = []
    torch.fx.map_arg([values[argument.name] for argument in schema.arguments if argument.is_write], written.append)
    return written


def source_of(node: Node) -> Node | None:
    """Returns the argument whose memory the node's result shares, or None if the result is newly allocated."""
    if is_view(node):
        return node.args[0]  # type: ignore[return-value]
    schema = _nodes.schema_of(node)
    returns_argument = schema is not None and len(schema.returns) == 1 and schema.returns[0].alias_info is not None
    return next(iter(written_arguments(node)), None) if returns_argument else None


def sources_of(node: Node) -> Iterator[Node]:
    """Yields the node, its source, the source's source, and so on."""
    yield node
    while source := source_of(node):
        yield (node := source)


def root_of(node: Node) -> Node:
    *_, root = sources_of(node)
    return root


def aliases_of(root: Node) -> list[Node]:
    """Returns the node and every node derived from it without a copy, each after its source."""
    found = [root]
    for node in found:
        found += (user for user in node.users if source_of(user) is node)
    return found


def accesses_to(root: Node) -> Iterator[tuple[Node, Node]]:
    """Yields each node that reads, writes or returns the root's memory, with the alias that it uses."""
    for alias in aliases_of(root):
        for user in alias.users:
            if not (is_view(user) and user.args[0] is alias) and user.target not in _METADATA_QUERIES:
                yield user, alias


def depends_on_storage_offset(root: Node) -> bool:
    """Whether some result would change if the tensor started at another offset in its storage."""
    return any(takes_storage_offsets(user) for alias in aliases_of(root) for user in alias.users)


def takes_storage_offsets(node: Node) -> bool:
    """Whether the op's offsets are absolute, as in the as_strided family and torch's wrapper of a mutating op."""
    return _nodes.name_of(node).startswith(("as_strided", "auto_functionalized")) and not node.meta.get("is_relative")


def is_as_strided(node: Node) -> bool:
    """Whether the op may access any element of its argument's storage. This also works on Dynamo's nodes."""
    return _nodes.name_of(node).startswith(("as_strided", "_reshape_alias")) and not node.meta.get("is_relative")


def is_write_back(node: Node) -> bool:
    return node.target is aten.copy_.default and isinstance(node.args[0], Node) and node.args[0].op == "placeholder"


def is_functional(graph: Graph) -> bool:
    """Whether the graph's only writes are copies back into its inputs, which is how AOTAutograd leaves it."""
    return all(is_write_back(node) for node in graph.nodes if written_arguments(node))
