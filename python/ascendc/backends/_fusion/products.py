"""The fusions that put a matrix product on the cube unit: a linear layer with its activation, and attention."""

import operator
from typing import Any

import torch
from torch.fx import Node
from torch.fx.operator_schemas import normalize_function

from ascendc.backends._fusion import operands
from ascendc.backends._fusion.operands import is_float_on_npu, shipped, value
from ascendc.backends._fusion.patterns import SHARED, AnyOf, Fusion, Match, Named, Op, Wildcard
from ascendc.backends._symbolic import emit, equal, holds, is_contiguous

aten = torch.ops.aten

_ACTIVATIONS: dict[Any, str] = {aten.relu.default: "relu", aten.gelu.default: "gelu", aten.silu.default: "silu"}
# What scaled_dot_product_attention becomes on a CPU and on a GPU.
_ATTENTIONS = [
    aten._scaled_dot_product_flash_attention_for_cpu.default,
    aten._scaled_dot_product_efficient_attention.default,
]
_LARGEST_HEAD = 256


def _linear_pattern() -> Any:
    x, weight = Named("x"), Op(aten.t.default, Named("weight"), users=SHARED)
    sums = AnyOf(Op(aten.addmm.default, Named("bias"), x, weight), Op(aten.mm.default, x, weight))
    return Wildcard(list(_ACTIVATIONS), AnyOf(sums, Wildcard([aten.view.default, aten._unsafe_view.default], sums)))


def _fuse_linear(match: Match, x: Node, weight: Node, bias: Any = None) -> Node | None:
    last = match.output_node()
    if not is_float_on_npu(x, weight) or last.kwargs.get("approximate") == "tanh":
        return None
    # The op would copy a strided weight at every call.
    if not is_contiguous(value(weight)) or (bias is not None and not equal(value(bias).shape, value(weight).shape[:1])):
        return None
    y = emit(x.graph, shipped("linear"), x, weight, bias, _ACTIVATIONS[last.target])
    return emit(x.graph, aten.view.default, y, list(value(last).shape))


def _fuse_attention(match: Match, q: Node) -> Node | None:
    call: Any = match.output_node().args[0]
    normalised = normalize_function(call.target, call.args, call.kwargs, normalize_to_only_use_kwargs=True)
    assert normalised is not None
    named = normalised.kwargs
    k, v, scale = named["key"], named["value"], named["scale"]
    if not is_float_on_npu(q, k, v) or value(q).dtype == torch.float32:
        return None
    if named.get("attn_mask") or named.get("attn_bias") or named["dropout_p"] != 0 or isinstance(scale, Node):
        return None
    batch = value(q).shape[0]
    if not all(equal(value(node).shape[0], batch) and holds(value(node).shape[3] <= _LARGEST_HEAD) for node in (k, v)):
        return None
    if not equal(value(k).shape[:3], value(v).shape[:3]) or not holds(value(q).shape[1] % value(k).shape[1] == 0):
        return None

    def attend(q: Node) -> Node:
        return emit(q.graph, shipped("flash_attention"), q, k, v, named["is_causal"], scale)

    return operands.by_rows(match, attend, q, kept_dims=4)


FUSIONS = [
    Fusion("linear", _linear_pattern(), _fuse_linear),
    Fusion("flash_attention", Op(operator.getitem, Wildcard(_ATTENTIONS, Named("q")), 0), _fuse_attention),
]
