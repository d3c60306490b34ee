"""Torch's pattern matcher, with alternatives, so that one pattern covers the many spellings of a formula."""

import collections
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch._inductor import pattern_matcher as matching
from torch.fx import GraphModule, Node

aten = torch.ops.aten

Pattern = matching.PatternExpr
Match = matching.Match
Named = matching.KeywordArg
SHARED = matching.MULTIPLE
TORCH_TRACERS = {"forward": matching.fwd_only, "joint": matching.joint_fwd_bwd}

CASTS = (aten._to_copy.default, torch.ops.prims.convert_element_type.default)


class AnyOf(Pattern):
    """The first alternative that matches."""

    def __init__(self, *alternatives: Pattern) -> None:
        super().__init__()
        self.alternatives = alternatives

    def _match(self, node: Node, ctx: matching.MatchContext) -> Any:
        for alternative in self.alternatives:
            # In a context of its own, because a context remembers failures.
            attempt = matching.MatchContext(ctx.outputs, graph=ctx.graph)
            try:
                if found := attempt.match(alternative, node):
                    return found
            except matching.FailedMatch:  # One name was bound to two nodes.
                continue
        return matching.FailedMatch("no alternative matches {}", node)


class Op(matching.CallFunction):
    """A call with no keywords but those given. Its result is used just once, unless `_users` says otherwise."""

    def _match(self, node: Node, ctx: matching.MatchContext) -> Any:
        if isinstance(node, Node) and not node.kwargs.keys() <= self.kwargs.keys():
            return matching.FailedMatch("{} has other keywords", node)
        return super()._match(node, ctx)


class Wildcard(matching.CallFunction):
    """A call whose first argument matches. The others are for the rewrite to judge."""

    def _match(self, node: Node, ctx: matching.MatchContext) -> Any:
        if not self._match_fns(node) or not self._match_users(node, ctx):
            return matching.FailedMatch("{} is another op, or has other users", node)
        argument = ctx.match(self.args[0], node.args[0])
        if not isinstance(argument, Match):
            return argument
        found = Match(ctx, self)  # The argument's match may have another context.
        found.extend(argument)
        found.nodes.append(node)
        return found


class Capturing(Pattern):
    """Gives a name to the node that a pattern matches."""

    def __init__(self, name: str, pattern: Pattern) -> None:
        super().__init__()
        self.name, self.pattern = name, pattern

    def _match(self, node: Node, ctx: matching.MatchContext) -> Any:
        if found := ctx.match(self.pattern, node):
            found.kwargs[self.name] = node
        return found


class Near(Pattern):
    """A constant, to float32's precision."""

    def __init__(self, number: float) -> None:
        super().__init__()
        self.number = number

    def _match(self, node: Any, ctx: matching.MatchContext) -> Any:
        is_near = isinstance(node, float) and math.isclose(node, self.number, rel_tol=2**-24)
        return Match(ctx, self) if is_near else matching.FailedMatch("{} is another number", node)


def either_order(op: Any, first: Any, second: Any) -> Pattern:
    return AnyOf(Op(op, first, second), Op(op, second, first))


def times(first: Any, second: Any) -> Pattern:
    return either_order([aten.mul.Tensor, aten.mul.Scalar], first, second)


def plus(first: Any, second: Any) -> Pattern:
    return either_order([aten.add.Tensor, aten.add.Scalar], first, second)


def cast(pattern: Pattern) -> Pattern:
    """To any dtype or device, which the rewrite judges."""
    return Wildcard(list(CASTS), pattern)


def perhaps_cast(pattern: Pattern) -> Pattern:
    return AnyOf(cast(pattern), pattern)


@dataclasses.dataclass(frozen=True)
class Fusion:
    name: str
    pattern: Pattern
    # Gets the match and its named nodes, with the graph ready to insert before the pattern's last node. Returns what
    # replaces that, or None to leave the graph as it was.
    rewrite: Callable[..., Node | None]


def apply(module: GraphModule, fusions: Sequence[Fusion]) -> collections.Counter[str]:
    """The matcher works from the graph's end, so of two nested patterns the larger wins."""
    fired, table = collections.Counter[str](), matching.PatternMatcherPass()

    def handle(fusion: Fusion, match: Match, /, **named: Any) -> None:
        graph, last = module.graph, match.output_node()
        previous = last.prev
        with graph.inserting_before(last):
            result = fusion.rewrite(match, **named)
        if result is None:
            while last.prev is not previous:  # Or they would count as users in the next match.
                graph.erase_node(last.prev)
            return
        fired[fusion.name] += 1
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
    return fired


class _Root(matching.CallFunction):
    """A named call, as the matcher wants the last of a pattern."""

    def __init__(self, named: Capturing) -> None:
        super().__init__(named.pattern.fns)  # type: ignore[attr-defined]
        self.named = named

    def _match(self, node: Node, ctx: matching.MatchContext) -> Any:
        return matching.MatchContext([self.named.pattern], graph=ctx.graph).match(self.named, node)


def _roots(pattern: Pattern) -> Iterator[Pattern]:
    """The matcher indexes patterns by their last op."""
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
            defaults = {it.name: it.default_value for it in parameters if it.has_default_value()}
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
    """As the pipeline's graphs are: functional, and without Inductor's decompositions."""
    from torch._dispatch.python import enable_python_dispatcher
    from torch.fx.experimental.proxy_tensor import make_fx

    with enable_python_dispatcher():
        return make_fx(function, {}, tracing_mode="real")(*args)
