"""The fusions for RMSNorm, add + RMSNorm, and adaptive LayerNorm."""

import operator
from typing import Any

import torch
from torch.fx import Node

from ascendc.backends._fusion import operands, patterns
from ascendc.backends._fusion.operands import emit_with_eps, is_float_on_npu, is_number, item, shipped, value
from ascendc.backends._fusion.patterns import AnyOf, Fusion, Match, Named, Op, Wildcard, optional_cast, plus, times
from ascendc.backends._symbolic import emit, equal, same_layout

aten = torch.ops.aten


def _rms_norm_pattern() -> Any:
    squared = Named("squared")
    square = AnyOf(Op(aten.pow.Tensor_Scalar, squared, 2), Op(aten.mul.Tensor, squared, squared))
    # With a symbolic epsilon, 16-bit arithmetic gains a cast here.
    variance = optional_cast(plus(Wildcard(aten.mean.dim, square, name="mean"), Named("eps")))
    reciprocal_root = AnyOf(Op(aten.rsqrt.default, variance), Op(aten.pow.Tensor_Scalar, variance, -0.5))
    normalised = optional_cast(
        AnyOf(times(Named("x"), reciprocal_root), Op(aten.div.Tensor, Named("x"), Op(aten.sqrt.default, variance)))
    )
    # F.rms_norm appears as this op where torch has a kernel of its own for it.
    whole = Op(operator.getitem, Wildcard(aten._fused_rms_norm.default, Named("x"), name="whole"), 0)
    return AnyOf(optional_cast(times(normalised, Named("weight"))), normalised, whole)


def _fuse_rms_norm(
    match: Match, x: Any, squared: Any = None, mean: Any = None, eps: Any = None, weight: Any = None, whole: Any = None
) -> Node | None:
    if not is_float_on_npu(x):
        return None
    rank = value(x).dim()
    if whole is not None:
        _, shape, weight, eps = whole.args
        dims, eps = len(shape), torch.finfo(torch.float32).eps if eps is None else eps
    else:
        reduced, keeps_dims = mean.args[1], len(mean.args) > 2 and mean.args[2]
        dims = len(reduced or ())
        is_trailing = rank > 0 and sorted(dim % rank for dim in reduced or ()) == list(range(rank - dims, rank))
        if not dims or not is_trailing or not keeps_dims or mean.kwargs.get("dtype") not in (None, torch.float32):
            return None
        if operands.before_widening(squared) is not operands.before_widening(x):
            return None
    shape = list(value(x).shape[rank - dims :])
    weight_fits = weight is None or (is_float_on_npu(weight) and equal(value(weight).shape, shape))
    if not is_number(eps) or not weight_fits or (x := operands.kernel_input(match, x)) is None:
        return None
    if weight is None:
        weight = emit(x.graph, aten.ones.default, shape, dtype=value(x).dtype, device=value(x).device)
    weight = operands.table_for(x, weight)
    return operands.by_rows(
        match, lambda rows: item(emit_with_eps(shipped("rms_norm"), rows, weight, eps=eps), 0), x, kept_dims=dims
    )


def _fuse_add_rms_norm(match: Match, total: Node, x: Any, residual: Any) -> Node | None:
    """The sum may have other users, since the op returns it too."""
    norm = match.output_node()
    if not is_float_on_npu(x, residual) or norm.kwargs:
        return None
    terms_fit = all(operands.is_like(term, total) for term in (x, residual))
    if not terms_fit or not same_layout(value(total), value(norm)[0]):
        return None
    graph, first_use = norm.graph, min(total.users)
    # The fused op goes before the sum's first use. Later inputs of the norm, such as the weight's cast, must move up.
    late = [node for node in norm.all_input_nodes if node >= first_use]
    if total in norm.args[1:] or any(source >= total for node in late for source in node.all_input_nodes):
        return None
    for node in late:
        first_use.prepend(node)
    with graph.inserting_before(first_use):
        fused = emit(graph, shipped("add_rms_norm"), x, residual, *norm.args[1:])
        total.replace_all_uses_with(item(fused, 2))
    return fused  # Its first two results are the norm's.


def _adaln_pattern() -> Any:
    norm = Op(operator.getitem, Wildcard(aten.native_layer_norm.default, Named("x"), name="norm"), 0)
    return optional_cast(plus(times(optional_cast(norm), plus(Named("scale"), 1)), Named("shift")))


def _fuse_adaln(match: Match, norm: Node, x: Any, scale: Any, shift: Any) -> Node | None:
    _, shape, weight, bias, eps = norm.args
    if len(shape) != 1 or weight is not None or bias is not None or not is_float_on_npu(x, scale, shift):  # type: ignore[arg-type]
        return None
    if not operands.broadcast_over_rows((scale, shift), x) or (x := operands.kernel_input(match, x)) is None:
        return None
    tables = (operands.table_for(x, table) for table in (scale, shift))
    return operands.by_rows(match, lambda *tensors: emit_with_eps(shipped("adaln"), *tensors, eps=eps), x, *tables)


RMS_NORM = Fusion("rms_norm", _rms_norm_pattern(), _fuse_rms_norm)
ADALN = Fusion("adaln", _adaln_pattern(), _fuse_adaln)


def add_rms_norm() -> Fusion:
    """This is a function because its pattern names the shipped rms_norm op, which is loaded only when needed."""
    total = Op(aten.add.Tensor, Named("x"), Named("residual"), name="total", users=patterns.SHARED)
    return Fusion("add_rms_norm", Wildcard(shipped("rms_norm"), total), _fuse_add_rms_norm)
