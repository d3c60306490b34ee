"""Runs torch's pattern matcher over a graph, for the shipped fusions and for registered replacements."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._inductor import pattern_matcher as matching
from torch.fx import GraphModule, Node
from torch.fx.experimental.proxy_tensor import make_fx

from ascendc.backends._fusion.patterns import AnyOf, Capturing, Pattern

Match = matching.Match
TORCH_TRACERS = {"forward": matching.fwd_only, "joint": matching.joint_fwd_bwd}


@dataclasses.dataclass(frozen=True)
class Fusion:
    name: str
    pattern: Pattern
    # Gets the match and its named nodes. The nodes that it creates go before the pattern's last node. It returns the
    # replacement for that last node, or None to leave the graph unchanged.
    rewrite: Callable[..., Node | None]


def apply(module: GraphModule, fusions: Sequence[Fusion]) -> collections.Counter[str]:
    """Returns counts by name. The matcher starts at the graph's end, so the larger of two nested patterns wins."""
    counts, table = collections.Counter[str](), matching.PatternMatcherPass()

    def handle(fusion: Fusion, match: Match, /, **named: Any) -> None:
        graph, last = module.graph, match.output_node()
        previous = last.prev
        with graph.inserting_before(last):
            result = fusion.rewrite(match, **named)
        if result is None:
            while last.prev is not previous:  # Leftover new nodes would count as users in the next match.
                graph.erase_node(last.prev)
            return
        counts[fusion.name] += 1
        result.meta["fusion"] = fusion.name
        last.replace_all_uses_with(result)
        for node in sorted(set(match.nodes), reverse=True):
            if not node.users:
                graph.erase_node(node)

    for fusion in fusions:
        for root in _roots(fusion.pattern):
            matching.register_graph_pattern(root, pass_dict=table)(functools.partial(handle, fusion))
    table.apply(module.graph)
    module.graph.eliminate_dead_code()
    return counts


class _Root(matching.CallFunction):
    """Presents a `Capturing` as a call, because the matcher requires the last node of a pattern to be one."""

    def __init__(self, named: Capturing) -> None:
        super().__init__(named.pattern.fns)  # type: ignore[attr-defined]
        self.named = named

    def _match(self, node: Node, ctx: matching.MatchContext) -> Any:
        return matching.MatchContext([self.named.pattern], graph=ctx.graph).match(self.named, node)


def _roots(pattern: Pattern) -> Iterator[Pattern]:
    """Splits a pattern into its alternatives, because the matcher indexes each pattern by its last op."""
    if isinstance(pattern, AnyOf):
        for alternative in pattern.alternatives:
            yield from _roots(alternative)
    elif isinstance(pattern, Capturing):
        yield _Root(pattern)
    else:
        yield pattern


def has_no_other_keywords(match: Match) -> bool:
    """Torch's matcher overlooks the keywords that a pattern lacks, such as an `alpha`."""
    for pattern, node in match.ctx.pattern_to_node.items():
        if isinstance(pattern, matching.CallFunction) and isinstance(node, Node):
            parameters = node.target._schema.arguments if isinstance(node.target, torch._ops.OpOverload) else []
            defaults = {each.name: each.default_value for each in parameters if each.has_default_value()}
            others = node.kwargs.keys() - pattern.kwargs.keys()
            if any(name not in defaults or node.kwargs[name] != defaults[name] for name in others):
                return False
    return True


class Replacement:
    """A pattern and its replacement, both traced from functions."""

    def __init__(self, search_fn: Any, replace_fn: Any, example_inputs: list[Any], trace: Any, **more: Any) -> None:
        self._table = matching.PatternMatcherPass()
        self.pattern: Any = matching.register_replacement(
            search_fn, replace_fn, example_inputs, trace, self._table, **more
        )

    def apply(self, module: GraphModule) -> int:
        count = self._table.apply(module.graph)
        if count:  # A replacement goes in before the pattern's first output, which may be before its last input.
            matching.stable_topological_sort(module.graph)
        return count


def trace_undecomposed(function: Callable[..., Any], args: Sequence[Any]) -> GraphModule:
    """Traces in the form of the pipeline's graphs, which do not have Inductor's decompositions."""
    with enable_python_dispatcher():
        return make_fx(function, {}, tracing_mode="real")(*args)
