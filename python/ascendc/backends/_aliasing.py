"""Which nodes of an ATen graph share memory, and which write to it."""

import operator
from collections.abc import Iterator

import torch
from torch.fx import Graph, Node

from ascendc.backends import _dynamo

aten = torch.ops.aten

# Their schemas hide that they alias.
_UNDECLARED_VIEWS = (aten._unsafe_view.default, aten.unsafe_split.Tensor, aten.unsafe_split_with_sizes.default)
_METADATA_QUERIES = (aten.sym_size.int, aten.sym_stride.int, aten.sym_numel.default, aten.sym_storage_offset.default)


def is_view(node: Node) -> bool:
    """Of its first argument. A node that gives several views counts, as does each item taken from it."""
    if node.target is operator.getitem:
        return isinstance(node.args[0], Node) and is_view(node.args[0])
    schema = _dynamo.schema_of(node)
    if schema is None or not schema.arguments or not node.args or not isinstance(node.args[0], Node):
        return False
    alias = schema.arguments[0].alias_info
    return node.target in _UNDECLARED_VIEWS or (alias is not None and not alias.is_write)


def written_arguments(node: Node) -> list[Node]:
    schema = _dynamo.schema_of(node)
    if schema is None or not schema.is_mutable:
        return []
    values = {**dict(zip((it.name for it in schema.arguments), node.args, strict=False)), **node.kwargs}
    written: list[Node] = []
    torch.fx.map_arg([values.get(it.name) for it in schema.arguments if it.is_write], written.append)
    return written


def source_of(node: Node) -> Node | None:
    """The node whose memory this one's result lies in, if it is not new."""
    if is_view(node):
        return node.args[0]  # type: ignore[return-value]
    schema = _dynamo.schema_of(node)
    returns_argument = schema is not None and len(schema.returns) == 1 and schema.returns[0].alias_info is not None
    return next(iter(written_arguments(node)), None) if returns_argument else None


def sources_of(node: Node) -> Iterator[Node]:
    """The node, its source, that one's source, and so on."""
    yield node
    while source := source_of(node):
        yield (node := source)


def root_of(node: Node) -> Node:
    *_, root = sources_of(node)
    return root


def aliases_of(root: Node) -> list[Node]:
    """The node and all that is derived from it without a copy, each after its source."""
    found = [root]
    for node in found:
        found += (user for user in node.users if source_of(user) is node)
    return found


def accesses_to(root: Node) -> Iterator[tuple[Node, Node]]:
    """Each node that reads, writes or returns that memory, with the alias through which it does."""
    for alias in aliases_of(root):
        for user in alias.users:
            if not (is_view(user) and user.args[0] is alias) and user.target not in _METADATA_QUERIES:
                yield user, alias


def is_returned(root: Node) -> bool:
    return any(user.op == "output" for user, _ in accesses_to(root))


def is_addressed_from_its_start(root: Node) -> bool:
    """Whether it matters where in its storage the tensor lies."""
    return any(counts_from_the_storage(user) for alias in aliases_of(root) for user in alias.users)


def counts_from_the_storage(node: Node) -> bool:
    """Whether the op takes offsets that do: the as_strided family, and torch's wrapper of a mutating custom op."""
    return name_of(node).startswith(("as_strided", "auto_functionalized")) and not node.meta.get("is_relative")


def name_of(node: Node) -> str:
    """Of the function, method or op that the node calls."""
    return str(node.target if node.op == "call_method" else getattr(node.target, "__name__", ""))


def is_as_strided(node: Node) -> bool:
    """Such an op may reach any element of its argument's storage. The node is Dynamo's or an ATen one."""
    return name_of(node).startswith(("as_strided", "_reshape_alias")) and not node.meta.get("is_relative")


def addressed_inputs(graph: Graph) -> list[int]:
    """The inputs whose storages the as_strided family reaches."""
    roots = {root_of(node.all_input_nodes[0]) for node in graph.nodes if is_as_strided(node)}
    return [index for index, node in enumerate(graph.find_nodes(op="placeholder")) if node in roots]


def mutated_inputs(graph: Graph) -> list[int]:
    written = {root_of(argument) for node in graph.nodes for argument in written_arguments(node)}
    return [index for index, node in enumerate(graph.find_nodes(op="placeholder")) if node in written]


def is_write_back(node: Node) -> bool:
    return node.target is aten.copy_.default and isinstance(node.args[0], Node) and node.args[0].op == "placeholder"


def is_functional(graph: Graph) -> bool:
    """As AOTAutograd leaves it: nothing is written, but for copies back into inputs."""
    return all(is_write_back(node) for node in graph.nodes if written_arguments(node))
