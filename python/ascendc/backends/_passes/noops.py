"""Removes the views and copies whose result can be replaced by their argument."""

import torch
from torch.fx import Graph, Node

from ascendc.backends._aliasing import accesses_to, depends_on_storage_offset, is_as_strided, is_write_back, root_of
from ascendc.backends._symbolic import same_layout, same_place

aten = torch.ops.aten

_VIEWS = (
    aten.alias.default,
    aten.detach.default,
    aten.view.default,
    aten._unsafe_view.default,
    aten.expand.default,
    aten.slice.Tensor,
)
_COPIES = (aten.clone.default, aten._to_copy.default, torch.ops.prims.convert_element_type.default)


def remove(graph: Graph) -> None:
    mutated = {node.args[0] for node in graph.nodes if is_write_back(node)}
    # A scatter keeps its argument's storage offset, so a much earlier copy can change what as_strided reads.
    keeps_copies = any(map(is_as_strided, graph.nodes))
    for node in list(graph.nodes):
        source = node.args[0] if node.target in _VIEWS or node.target in _COPIES else None
        if not isinstance(source, Node) or not isinstance(source.meta.get("val"), torch.Tensor):
            continue
        old, new = source.meta["val"], node.meta["val"]
        if node.target in _VIEWS:
            is_noop = all(user.op != "output" for user in node.users) and same_place(old, new)
        else:
            # A copy matters if it is returned, if its source changes, or if a user depends on its storage offset.
            is_returned = any(user.op == "output" for user, _ in accesses_to(node))
            is_needed = root_of(source) in mutated or is_returned or node.kwargs.get("pin_memory")
            is_noop = not (is_needed or keeps_copies or depends_on_storage_offset(node)) and same_layout(old, new)
        if is_noop:
            node.replace_all_uses_with(source)
            graph.erase_node(node)
