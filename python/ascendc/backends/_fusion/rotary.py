"""The fusions for rotary position embedding: x * cos + rotated(x) * sin."""

from typing import Any

import torch
from torch.fx import Node

from ascendc.backends._fusion import operands
from ascendc.backends._fusion.operands import is_float_on_npu, shipped, value
from ascendc.backends._fusion.patterns import AnyOf, Fusion, Match, Named, Op, Wildcard, optional_cast, plus, times
from ascendc.backends._symbolic import emit, equal

aten = torch.ops.aten


def _joined(parts: list[Any]) -> Any:
    """Matches the parts joined along a dimension, either concatenated or interleaved."""
    halves = Op(aten.cat.default, parts, Named("dim"), name="joined")
    pairs = Op(aten.stack.default, parts, Named("dim"), name="joined")
    return AnyOf(halves, Wildcard([aten.view.default, aten._unsafe_view.default], pairs))


def _pattern() -> Any:
    rotated = _joined([Op(aten.neg.default, Named("second")), Named("first")])
    direct = Op(aten.mul.Tensor, Named("left"), Named("right"))
    return optional_cast(plus(direct, times(optional_cast(rotated), Named("sin"))))


def _fuse(
    match: Match, left: Any, right: Any, sin: Any, joined: Node, dim: int, first: Any, second: Any
) -> Node | None:
    if not is_float_on_npu(left, right, sin) or dim not in (-1, value(joined).dim() - 1):
        return None
    is_interleaved = joined.target is aten.stack.default
    rotated = next(iter(joined.users)) if is_interleaved else joined  # A stack's one user is the view that flattens it.

    def is_rotated(factor: Node) -> bool:
        spellings = {factor, operands.before_widening(factor)}
        return any(operands.are_parts_of(node, (first, second), interleaved=is_interleaved) for node in spellings)

    x, cos = (left, right) if is_rotated(left) else (right, left)
    tables_fit = operands.broadcasts_to(cos, x) and operands.broadcasts_to(sin, x)
    if not is_rotated(x) or not equal(value(rotated).shape, value(x).shape) or not tables_fit:
        return None
    return _emit(match, x, cos, sin, is_interleaved)


def _pattern_by_parts() -> Any:
    """vLLM's spelling, which computes the two parts separately, with tables of half the width."""
    first, second, cos, sin = map(Named, ("first", "second", "cos", "sin"))
    turned = Op(aten.sub.Tensor, Op(aten.mul.Tensor, first, cos), times(second, sin))
    return _joined([turned, plus(times(second, cos), times(first, sin))])


def _fuse_parts(match: Match, joined: Node, dim: int, first: Any, second: Any, cos: Any, sin: Any) -> Node | None:
    if not is_float_on_npu(first, second, cos, sin) or dim not in (-1, value(joined).dim() - 1):
        return None
    is_interleaved = joined.target is aten.stack.default
    whole = operands.whole_of((first, second), interleaved=is_interleaved)
    if whole is None or not operands.broadcast_over_rows((cos, sin), first):
        return None

    def doubled(table: Node) -> Node:
        both = emit(table.graph, joined.target, [table, table], -1)  # type: ignore[arg-type]
        return emit(table.graph, aten.view.default, both, [*value(table).shape[:-1], value(whole).shape[-1]])

    return _emit(match, whole, doubled(cos), doubled(sin), is_interleaved)


def _emit(match: Match, given: Node, cos: Node, sin: Node, is_interleaved: bool) -> Node | None:
    if (x := operands.kernel_input(match, given)) is None:
        return None
    mode, tables = "interleave" if is_interleaved else "half", (operands.table_for(x, table) for table in (cos, sin))
    return operands.by_rows(match, lambda *tensors: emit(x.graph, shipped("rotary_mul"), *tensors, mode), x, *tables)


ROTARIES = [Fusion("rotary_mul", _pattern(), _fuse), Fusion("rotary_mul", _pattern_by_parts(), _fuse_parts)]
