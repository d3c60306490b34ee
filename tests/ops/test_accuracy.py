"""Each op's error against float64 is at most twice that of PyTorch in the same dtype. `pytest -s` prints the ratios."""

import pytest
import torch
import torch.nn.functional as F
from torch.utils import _pytree as pytree

from ascendc.library._folders import load_shipped_op, shipped_op_names
from ops.cases import make


def normal(shape, dtype, spread=1, mean=0):
    if not dtype.is_floating_point:
        return make(shape, dtype, -1000, 1000).cpu()
    return (torch.randn(shape) * spread + mean).to(dtype)


def add(ours, shape, dtype):
    yield ours, torch.add, [normal(shape, dtype), normal(shape, dtype)]


def trig(ours, shape, dtype):
    def all_three(x):
        sin, cos = torch.empty_like(x), torch.empty_like(x)
        return sin, cos, ours(x, sin, cos)

    yield all_three, lambda x: (x.sin(), x.cos(), x.tan()), [normal(shape, dtype, 3)]


def rms_norm(ours, shape, dtype):
    def theirs(x, weight):
        return F.rms_norm(x, weight.shape, weight, 1e-6)

    yield lambda *args: ours(*args)[0], theirs, [normal(shape, dtype), normal(shape[-1:], dtype)]


def add_rms_norm(ours, shape, dtype):
    def theirs(x, residual, weight):
        return F.rms_norm(x + residual, weight.shape, weight, 1e-6), x + residual

    yield (
        lambda *args: ours(*args)[::2],
        theirs,
        [normal(shape, dtype), normal(shape, dtype), normal(shape[-1:], dtype)],
    )


def swiglu(ours, shape, dtype):
    yield ours, lambda x: F.silu(x.chunk(2, -1)[0]) * x.chunk(2, -1)[1], [normal(shape, dtype, 3)]


def rotary_mul(ours, shape, dtype):
    def halves(x, cos, sin):
        first, second = x.chunk(2, -1)
        return x * cos + torch.cat([-second, first], -1) * sin

    def neighbours(x, cos, sin):
        return x * cos + torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2) * sin

    angles = torch.randn(shape[1:]) * 3
    inputs = [normal(shape, dtype), angles.cos().to(dtype), angles.sin().to(dtype)]
    yield ours, halves, inputs
    yield lambda *args: ours(*args, "interleave"), neighbours, inputs


def gelu(ours, shape, dtype):
    inputs = [normal(shape, dtype, 3)]
    yield lambda x: ours(x, "none"), F.gelu, inputs
    yield lambda x: ours(x, "tanh"), lambda x: F.gelu(x, approximate="tanh"), inputs
    yield lambda x: ours(x, "sigmoid"), lambda x: x * torch.sigmoid(1.702 * x), inputs


def adaln(ours, shape, dtype):
    def theirs(x, scale, shift):
        return F.layer_norm(x, x.shape[-1:], eps=1e-6) * (1 + scale[:, None]) + shift[:, None]

    for mean in (0, 100):
        yield ours, theirs, [normal(shape, dtype, mean=mean), normal(shape[::2], dtype), normal(shape[::2], dtype)]


def softmax(ours, shape, dtype):
    yield ours, lambda x: x.softmax(-1), [normal(shape, dtype, 3)]


def cache_write(ours, shape, dtype):
    def written(values, cache):
        ours(values, torch.arange(len(values), device="npu").flip(0), cache)
        return cache

    yield written, lambda values, cache: values.flip(0), [normal(shape, dtype), normal(shape, dtype)]


def linear(ours, shape, dtype):
    inputs = [normal(shape, dtype), normal((70, shape[-1]), dtype, shape[-1] ** -0.5), normal((70,), dtype)]
    yield ours, F.linear, inputs
    yield lambda *args: ours(*args, "gelu"), lambda *args: F.gelu(F.linear(*args)), inputs


def flash_attention(ours, shape, dtype):
    _, queries, keys = shape
    inputs = [normal((1, 1, tokens, 64), dtype) for tokens in (queries, keys, keys)]
    yield ours, F.scaled_dot_product_attention, inputs
    yield lambda *args: ours(*args, True), lambda *args: F.scaled_dot_product_attention(*args, is_causal=True), inputs


def errors(found, exact):
    difference = (found.cpu().double() - exact).abs()
    return {"largest": difference.max().item(), "rms": difference.square().mean().sqrt().item()}


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, dtype) for name in shipped_op_names() for dtype in load_shipped_op(name).dtypes],
    ids=str,
)
def test_the_error_is_at_most_twice_torchs(name, dtype):
    ratios = {"largest": [], "rms": []}
    for shape in [(4, 300, 126), (4, 16, 4096), (4, 4, 40_002)]:
        for ours, theirs, inputs in globals()[name](load_shipped_op(name), shape, dtype):
            results = ours(*(x.npu() for x in inputs)), theirs(*inputs), theirs(*(x.double() for x in inputs))
            for found, baseline, exact in zip(*map(pytree.tree_leaves, results), strict=True):
                assert found.dtype == baseline.dtype == dtype
                allowed = errors(baseline, exact)
                for kind, error in errors(found, exact).items():
                    ratios[kind].append(error / allowed[kind] if error else 0)
    print(name, dtype, *(f"{kind} {max(values):.2f}" for kind, values in ratios.items()))
    assert all(ratio <= 2 for values in ratios.values() for ratio in values), ratios
