"""The fusions for SwiGLU and GELU. Each of the three forms of GELU keeps its own approximation."""

import functools
import math
from typing import Any

import torch
from torch.fx import Node

from ascendc.backends._fusion import operands
from ascendc.backends._fusion.operands import is_float_on_npu, shipped, value
from ascendc.backends._fusion.patterns import AnyOf, Fusion, Match, Named, Near, Op, Wildcard, plus, times
from ascendc.backends._symbolic import emit

aten = torch.ops.aten


def _swiglu_pattern() -> Any:
    gate = Named("gate")
    return times(AnyOf(Op(aten.silu.default, gate), times(gate, Op(aten.sigmoid.default, gate))), Named("up"))


def _fuse_swiglu(match: Match, gate: Any, up: Any) -> Node | None:
    if not is_float_on_npu(gate, up) or value(gate).dim() == 0 or not operands.is_like(gate, up):
        return None
    # If two linear layers produce the halves, a later pass removes the cat by making both write into one tensor.
    whole = operands.whole_of((gate, up), interleaved=False) or emit(gate.graph, aten.cat.default, [gate, up], -1)
    return operands.by_rows(match, lambda rows: emit(gate.graph, shipped("swiglu"), rows), whole)


def _tanh_gelu_pattern() -> Any:
    x = Named("x")
    cube, factor = AnyOf(Op(aten.pow.Tensor_Scalar, x, 3), times(times(x, x), x)), Near(0.044715)
    cubic = plus(x, AnyOf(times(cube, factor), times(times(times(x, factor), x), x)))
    gate = plus(Op(aten.tanh.default, times(cubic, Near(math.sqrt(2 / math.pi)))), 1)
    return AnyOf(times(times(x, 0.5), gate), times(x, times(gate, 0.5)))


def _fuse_gelu(approximate: str | None, match: Match, x: Any) -> Node | None:
    if not is_float_on_npu(x):
        return None
    approximate = approximate or str(match.output_node().kwargs.get("approximate", "none"))
    return operands.by_rows(match, lambda rows: emit(x.graph, shipped("gelu"), rows, approximate), x, kept_dims=0)


SWIGLU = Fusion("swiglu", _swiglu_pattern(), _fuse_swiglu)
GELUS = [
    Fusion("gelu", pattern, functools.partial(_fuse_gelu, approximate))
    for approximate, pattern in (
        (None, Wildcard(aten.gelu.default, Named("x"))),
        ("tanh", _tanh_gelu_pattern()),
        ("sigmoid", times(Named("x"), Op(aten.sigmoid.default, times(Named("x"), Near(1.702))))),
    )
]
