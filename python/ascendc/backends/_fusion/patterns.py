"""Building blocks for torch's pattern matcher. With alternatives, one pattern covers many spellings of a formula."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch._inductor import pattern_matcher as matching
from torch.fx import Node

aten = torch.ops.aten

Match = matching.Match
Pattern = matching.PatternExpr
Named = matching.KeywordArg
SHARED = matching.MULTIPLE
CASTS = (aten._to_copy.default, torch.ops.prims.convert_element_type.default)


class Fusion(NamedTuple):
    name: str
    pattern: Pattern
    # Gets the match and its named nodes. The nodes that it creates go before the pattern's last node. It returns the
    # replacement for that last node, or None to leave the graph unchanged.
    rewrite: Callable[..., Node | None]


class AnyOf(Pattern):
    """Matches the first alternative that fits."""

    def __init__(self, *alternatives: Pattern) -> None:
        super().__init__()
        self.alternatives = alternatives

    def _match(self, node: Node, ctx: matching.MatchContext) -> Any:
        for alternative in self.alternatives:
            # Each attempt gets its own context, because a context remembers failures.
            attempt = matching.MatchContext(ctx.outputs, graph=ctx.graph)
            try:
                if found := attempt.match(alternative, node):
                    return found
            except matching.FailedMatch:  # One name was bound to two nodes.
                continue
        return matching.FailedMatch("no alternative matches {}", node)


class Op(matching.CallFunction):
    """A call with no keywords. Its result must have only one user, unless `users` says otherwise."""

    def __init__(self, ops: Any, *args: Any, name: str = "", users: Any = 1) -> None:
        """Given a `name`, the rewrite gets the call's node under that name."""
        super().__init__(ops, *args, _users=users)
        self.name = name

    def _match(self, node: Node, ctx: matching.MatchContext) -> Any:
        if (found := self._match_call(node, ctx)) and self.name:
            found.kwargs[self.name] = node
        return found

    def _match_call(self, node: Node, ctx: matching.MatchContext) -> Any:
        if isinstance(node, Node) and node.kwargs:
            return matching.FailedMatch("{} has keywords", node)
        return super()._match(node, ctx)


class Wildcard(Op):
    """A call whose first argument matches. The rewrite must check its other arguments."""

    def _match_call(self, node: Node, ctx: matching.MatchContext) -> Any:
        if not self._match_fns(node) or not self._match_users(node, ctx):
            return matching.FailedMatch("{} is another op, or has other users", node)
        argument = ctx.match(self.args[0], node.args[0])
        if not isinstance(argument, Match):
            return argument
        found = Match(ctx, self)  # The argument's match may have another context.
        found.extend(argument)
        found.nodes.append(node)
        return found


class Near(Pattern):
    """Matches a constant, to float32's precision."""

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


def optional_cast(pattern: Pattern) -> Pattern:
    """The cast may be to any dtype or device. The rewrite must check which."""
    return AnyOf(Wildcard(list(CASTS), pattern), pattern)
