"""Rotary position embedding: x * cos + rotated(x) * sin."""

from typing import Any

import torch
from torch.fx import Node

from ascendc.backends._fusion import operands
from ascendc.backends._fusion.matcher import (
    AnyOf,
    Capturing,
    Fusion,
    Match,
    Named,
    Op,
    Wildcard,
    perhaps_cast,
    plus,
    times,
)
from ascendc.backends._fusion.operands import is_float_on_npu, shipped, value
from ascendc.backends._symbolic import emit, equal

aten = torch.ops.aten


def _pattern() -> Any:
    parts = [Op(aten.neg.default, Named("second")), Named("first")]
    halves = Capturing("joined", Op(aten.cat.default, parts, Named("dim")))
    pairs = Capturing("joined", Op(aten.stack.default, parts, Named("dim")))
    rotated = Capturing("rotated", AnyOf(halves, Wildcard([aten.view.default, aten._unsafe_view.default], pairs)))
    direct = Op(aten.mul.Tensor, Named("left"), Named("right"))
    return perhaps_cast(plus(direct, times(perhaps_cast(rotated), Named("sin"))))


def _fuse(
    match: Match, left: Any, right: Any, sin: Any, rotated: Node, joined: Node, dim: int, first: Node, second: Node
) -> Node | None:
    if not is_float_on_npu(left, right, sin) or dim not in (-1, value(joined).dim() - 1):
        return None
    is_interleaved = joined.target is aten.stack.default

    def is_rotated(factor: Node) -> bool:
        spellings = {factor, operands.before_widening(factor)}
        return any(operands.are_parts_of(it, (first, second), interleaved=is_interleaved) for it in spellings)

    x, cos = (left, right) if is_rotated(left) else (right, left)
    if not is_rotated(x):
        return None
    if not equal(value(rotated).shape, value(x).shape) or not all(operands.broadcasts_to(it, x) for it in (cos, sin)):
        return None
    if (x := operands.working_copy(match, x)) is None:
        return None
    mode, tables = "interleave" if is_interleaved else "half", (operands.table_for(x, it) for it in (cos, sin))
    return operands.by_rows(match, lambda *tensors: emit(x.graph, shipped("rotary_mul"), *tensors, mode), x, *tables)


ROTARY = Fusion("rotary_mul", _pattern(), _fuse)
