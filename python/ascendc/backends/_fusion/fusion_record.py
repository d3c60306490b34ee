"""Records each fusion and the ops that it replaced as source text, so that any later call can compare the two."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from torch.fx import Graph, GraphModule, Node

from ascendc._accuracy import sources
from ascendc._accuracy.sources import ancestors


@contextlib.contextmanager
def recording(module: GraphModule) -> Iterator[None]:
    """Records the fusions made in the block, as plain data for `fusion_check`, in `module.meta["fusion_record"]`."""
    unfused: dict[Node, Node] = {}
    Graph().graph_copy(module.graph, unfused)
    original_by_name = {node.name: copy for node, copy in unfused.items()}
    result_names = set[str]()

    def on_replace(old: Node, new: str, user: Node) -> None:
        if old.name in original_by_name and new not in original_by_name:
            original_by_name[new] = original_by_name[old.name]
            result_names.add(new)

    with module._set_replace_hook(on_replace):
        yield
    # For a node of the fused graph, the node of the unfused copy that has the same value, if there is one.
    originals = {node: original_by_name[node.name] for node in module.graph.nodes if node.name in original_by_name}
    boundary = {*originals, *module.graph.find_nodes(op="get_attr")}
    if groups := _group_by_fusion([node for node in originals if node.name in result_names], boundary):
        module.meta["fusion_record"] = _build_record(module.graph, groups, originals, boundary)


def _group_by_fusion(results: Sequence[Node], boundary: set[Node]) -> list[list[Node]]:
    """Two results belong to one fusion if they share a new node."""
    groups: list[tuple[set[Node], list[Node]]] = []
    for result in results:
        nodes, members = ancestors([result], boundary), [result]
        for other in [group for group in groups if group[0] & nodes]:
            groups.remove(other)
            nodes, members = nodes | other[0], other[1] + members
        groups.append((nodes, members))
    return [members for _, members in groups]


def _build_record(
    fused: Graph, groups: Sequence[list[Node]], originals: Mapping[Node, Node], boundary: set[Node]
) -> dict[str, Any]:
    """The record's graph computes the inputs of each fusion, and passes them to its check. It writes to no tensor."""
    graph = Graph()
    checks = [graph.placeholder(f"check_{index}") for index in range(len(groups))]
    copies = {node: graph.placeholder(node.name) for node in fused.find_nodes(op="placeholder")}
    fusions = []
    for check, results in zip(checks, groups, strict=True):
        survivors = {original: node for node, original in originals.items() if node not in results}
        old_results = [originals[node] for node in results]
        new = ancestors(results, boundary)
        old = ancestors(old_results, {*survivors, *old_results[0].graph.find_nodes(op="get_attr")})
        inputs = sorted({*_inputs_of(new), *(survivors[node] for node in _inputs_of(old) if node in survivors)})
        inputs += sorted(_inputs_of(old) - survivors.keys())  # Constants that only the replaced ops use.
        for node in sorted(ancestors(inputs, copies) - copies.keys(), key=lambda node: (node.graph is fused, node)):
            copies[node] = graph.node_copy(node, copies.__getitem__)
        graph.call_method("run_and_warn", (check, tuple(copies[node] for node in inputs)))
        # Where one fusion builds on another, the later fusion's node comes first in the graph, and gives the name.
        name = next((node.meta["fusion"] for node in sorted(new) if "fusion" in node.meta), "pattern")
        replaced = sources.subgraph_source("replaced", [originals.get(node, node) for node in inputs], old_results)
        replacement = sources.subgraph_source("replacement", inputs, results)
        lines = sources.user_lines(sorted(old))
        fusions.append({"name": name, "replaced": replaced, "replacement": replacement, "lines": lines})
    graph.output(None)
    constants = [node.target for node in graph.find_nodes(op="get_attr")]
    return {"code": sources.graph_source(graph), "constants": constants, "fusions": fusions}


def _inputs_of(nodes: set[Node]) -> set[Node]:
    return {argument for node in nodes for argument in node.all_input_nodes} - nodes
