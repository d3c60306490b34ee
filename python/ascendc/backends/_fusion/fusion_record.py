"""What each fusion replaced and what replaced it, kept as text so that the two can be compared at any later call."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from torch.fx import Graph, GraphModule, Node

from ascendc._accuracy import sources


@contextlib.contextmanager
def witnessing(module: GraphModule) -> Iterator[None]:
    """Leaves in `module.meta["audit"]` the plain data that `audit` runs. Fusions name themselves in a node's meta."""
    before: dict[Node, Node] = {}
    unfused = Graph()
    unfused.graph_copy(module.graph, before)
    stands_for = {node.name: copy for node, copy in before.items()}
    results: list[str] = []

    def note(old: Node, new: str, user: Node) -> None:
        if old.name in stands_for and new not in stands_for:
            stands_for[new] = stands_for[old.name]
            results.append(new)

    with module._set_replace_hook(note):
        yield
    twins = {node: stands_for[node.name] for node in module.graph.nodes if node.name in stands_for}
    if groups := _by_fusion([node for node in twins if node.name in results], twins):
        module.meta["audit"] = _audit(module.graph, groups, twins)


def _by_fusion(results: Sequence[Node], twins: dict[Node, Node]) -> list[list[Node]]:
    """The results of one fusion come from the same new nodes."""
    groups: list[tuple[set[Node], list[Node]]] = []
    for result in results:
        nodes, members = _walk([result], twins.__contains__)[0], [result]
        for other in [it for it in groups if it[0] & nodes]:
            groups.remove(other)
            nodes, members = nodes | other[0], other[1] + members
        groups.append((nodes, members))
    return [members for _, members in groups]


def _walk(results: Iterable[Node], is_given: Callable[[Node], bool]) -> tuple[set[Node], set[Node]]:
    """The nodes that compute the results, and those that they take."""
    inside, taken = set(results), set[Node]()
    waiting = list(inside)
    while waiting:
        for node in waiting.pop().all_input_nodes:
            if node not in inside:
                (taken if node.op == "get_attr" or is_given(node) else inside).add(node)
                waiting += [node] * (node in inside)
    return inside, taken


def _audit(fused: Graph, groups: Sequence[list[Node]], twins: dict[Node, Node]) -> dict[str, Any]:
    graph, copies = Graph(), dict[Node, Node]()
    check = graph.placeholder("check")
    for node in fused.find_nodes(op="placeholder"):
        copies[node] = graph.placeholder(node.name)
    fusions: list[dict[str, Any]] = []
    for results in groups:
        live = {twin: node for node, twin in twins.items() if node not in results}
        new, new_takes = _walk(results, twins.__contains__)
        old, old_takes = _walk([twins[it] for it in results], live.__contains__)
        inputs = sorted({*new_takes, *(live[it] for it in old_takes if it in live)})
        inputs += sorted(it for it in old_takes if it not in live)  # Constants that the replacement does without.
        for node in sorted(
            _walk(inputs, lambda it: it in copies)[0] - copies.keys(), key=lambda it: (it.graph is fused, it)
        ):
            copies[node] = graph.node_copy(node, lambda it: copies.get(it) or graph.node_copy(it))
        graph.call_method("at", (check, len(fusions), *(copies[it] for it in inputs)))
        fusions.append(
            {
                "name": _name_of(new),
                "replaced": _text("replaced", old, [twins.get(it, it) for it in inputs], [twins[it] for it in results]),
                "replacement": _text("replacement", new, inputs, results),
                "lines": sources.lines_behind(sorted(old)),
            }
        )
    graph.output(None)
    constants = [node.target for node in graph.find_nodes(op="get_attr")]
    return {"code": sources.text_of(graph), "constants": constants, "fusions": fusions}


def _name_of(nodes: set[Node]) -> str:
    """A fusion that builds on another replaces its op, which comes before what that one has named."""
    return next((it.meta["fusion"] for it in sorted(nodes) if "fusion" in it.meta), "pattern")


def _text(name: str, nodes: set[Node], inputs: Sequence[Node], results: Sequence[Node]) -> str:
    graph = Graph()
    copies = {node: graph.placeholder(f"arg{at}_1") for at, node in enumerate(inputs)}
    for node in sorted(nodes):
        copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output(tuple(copies[it] for it in results))
    return sources.text_of(graph, name)
