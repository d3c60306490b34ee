"""Attention whose memory does not grow with the number of scores, with an optional causal mask and grouped heads."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

import ascendc

from .._blocks import mixed_blocks_and_workspace
from .._checks import argument_error, require_dtype_of
from .._precision import widened

kernels = ascendc.load(Path(__file__).with_name("kernel.asc"))

TILE_KEYS = LARGEST_HEAD = 256


@ascendc.op("ascendc_ops::ascendc_flash_attention", dtypes=(torch.float16, torch.bfloat16))
def flash_attention(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: bool = False, scale: float | None = None
) -> torch.Tensor:
    """As scaled_dot_product_attention with enable_gqa=True. Under `causal`, query i sees the keys 0 to i."""
    op = "ascendc_flash_attention"
    for name, tensor in (("q", q), ("k", k), ("v", v)):
        require_dtype_of(op, name, tensor, "q", q)
        if tensor.dim() != 4 or not 0 < tensor.shape[3] <= LARGEST_HEAD:
            rule = f"have the shape [batch, heads, tokens, head size], with a head size of 1 to {LARGEST_HEAD}"
            raise argument_error(op, name, rule, list(tensor.shape))
    if k.shape[0] != q.shape[0] or k.shape[3] != q.shape[3]:
        raise argument_error(op, "k", f"have the batch and the head size of q, {list(q.shape)}", list(k.shape))
    if q.shape[1] != 0 and (k.shape[1] == 0 or q.shape[1] % k.shape[1] != 0):
        raise argument_error(op, "k", f"have a number of heads that divides q's, {q.shape[1]}", k.shape[1])
    if v.shape[:3] != k.shape[:3]:
        raise argument_error(op, "v", f"have the batch, heads and tokens of k, {list(k.shape)}", list(v.shape))
    return q.new_empty(q.shape[:3] + v.shape[3:])


@flash_attention.launch
def _(y: torch.Tensor, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: bool, scale: float | None) -> None:
    heads, group, queries = q.shape[0] * q.shape[1], q.shape[1] // k.shape[1], q.shape[2]
    if not causal:  # A group's heads can then share a tile, which fills it better when there are few queries.
        heads, group, queries = heads // group, 1, queries * group
    shape = kernels.struct("AttentionShape")(
        heads=heads, group=group, queries=queries, keys=k.shape[2], scale=_scale(q, scale), is_causal=causal
    )
    rows = 128 if v.shape[3] <= 128 else 64  # The rows' results stay in 64 KiB of UB.
    blocks, workspace = mixed_blocks_and_workspace(heads * -(-queries // rows), (4 + 2) * rows * TILE_KEYS)
    scores = ascendc.matmul_tiling(rows, TILE_KEYS, q.shape[3], q.dtype, transpose_b=True, out_dtype=torch.float32)
    values = ascendc.matmul_tiling(rows, v.shape[3], TILE_KEYS, q.dtype, out_dtype=torch.float32)
    kernels.flash_attention.of(q.dtype)[blocks](q, k, v, y, workspace, shape, scores, values)


def _scale(q: torch.Tensor, scale: float | None) -> float:
    return 1 / math.sqrt(q.shape[3]) if scale is None else scale


def _by_group(tensor: torch.Tensor, k: torch.Tensor) -> torch.Tensor:
    """Widens a tensor, and splits its heads into k's heads and those that share each."""
    return widened(tensor).unflatten(1, (k.shape[1], tensor.shape[1] // max(k.shape[1], 1)))


def _weights(q: torch.Tensor, k: torch.Tensor, causal: bool, scale: float | None) -> torch.Tensor:
    scores = _by_group(q, k) @ _by_group(k, k).mT * _scale(q, scale)
    if causal:
        scores = scores.masked_fill(scores.new_ones(scores.shape[-2:], dtype=torch.bool).triu(1), -math.inf)
    sees_nothing = (scores == -math.inf).all(-1, keepdim=True)
    return scores.masked_fill(sees_nothing, 0).softmax(-1) * ~sees_nothing


def _save_for_backward(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    ctx.save_for_backward(*inputs[:3])
    ctx.causal, ctx.scale = inputs[3:]


def _backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
    q, k, v = ctx.saved_tensors
    weights, grad = _weights(q, k, ctx.causal, ctx.scale), _by_group(grad, k)
    grad_weights = grad @ _by_group(v, k).mT
    grad_scores = weights * (grad_weights - (grad_weights * weights).sum(-1, keepdim=True)) * _scale(q, ctx.scale)
    grad_q = (grad_scores @ _by_group(k, k)).flatten(1, 2)
    grad_k, grad_v = (grad_scores.mT @ _by_group(q, k)).sum(2), (weights.mT @ grad).sum(2)
    return grad_q.to(q.dtype), grad_k.to(q.dtype), grad_v.to(q.dtype), None, None


flash_attention.register_autograd(_backward, setup_context=_save_for_backward)


@flash_attention.reference
def _(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: bool = False, scale: float | None = None
) -> torch.Tensor:
    return (_weights(q, k, causal, scale) @ _by_group(v, k)).flatten(1, 2).to(q.dtype)


@flash_attention.samples
def _(make: Callable[..., torch.Tensor], shape: tuple[int, ...]) -> Iterator[tuple[Any, ...]]:
    queries, keys = math.prod(shape[:-1]), shape[-1]
    if queries * keys > 100_000 and keys > 1025:  # The reference holds every score.
        return
    yield make((2, 4, queries, 64)), make((2, 2, keys, 64)), make((2, 2, keys, 64)), False, None
    yield make((1, 2, keys, 128)), make((1, 1, queries, 128)), make((1, 1, queries, 128)), True, None
    # These scores lie far apart, so that a weight overflows unless their maximum is right.
    yield make((1, 2, queries, 21)), make((1, 2, keys, 21)), make((1, 2, keys, 145)), True, 4.0
