"""The fusions on the cube unit fire only when asked, and keep the function."""

import pytest
import torch
from torch.nn import functional as F

from backends.compiling import compiled, fused, randn
from backends.fusion.test_shipped import assert_equals_float64

pytestmark = pytest.mark.torch_internals

attention = F.scaled_dot_product_attention
X, WEIGHT, BIAS, HEADS = (2, 5, 8), (12, 8), (12,), (2, 4, 5, 64)


def with_cube(function, dynamic=False):
    return compiled(function, dynamic=dynamic, options={"fuse_cube_ops": True})


def layer(x, weight, bias):
    return F.gelu(F.linear(x, weight, bias))


def heads_last(q, k, v):
    return attention(*(x.transpose(1, 2) for x in (q, k, v)), is_causal=True, scale=0.1).transpose(1, 2).flatten(2)


def sums_used_elsewhere(x, weight):
    sums = F.linear(x, weight)
    return sums.relu() + sums


LINEAR, ATTENTION = {"linear": 1}, {"flash_attention": 1}
CASES = {
    "a vector": (LINEAR, lambda x, w, b: F.relu(F.linear(x, w, b), inplace=True), (8,), WEIGHT, BIAS),
    "no bias": (LINEAR, lambda x, w: F.silu(F.linear(x, w)), X, WEIGHT),
    "tanh gelu": ({"gelu": 1}, lambda x, w: F.gelu(F.linear(x, w), approximate="tanh"), X, WEIGHT),
    "a gate": ({"swiglu": 1}, lambda x, a, b: F.silu(F.linear(x, a / 4)) * F.linear(x, b / 4), X, WEIGHT, WEIGHT),
    "a strided weight": ({}, lambda x, w: F.linear(x, w[:, ::2]).relu(), X, (12, 16)),
    "a matrix for a bias": ({}, lambda x, w, b: torch.addmm(b, x, w.t()).relu(), (5, 8), WEIGHT, (5, 12)),
    "a scaled product": ({}, lambda x, w, b: torch.addmm(b, x, w.t(), alpha=0.5).relu(), (5, 8), WEIGHT, BIAS),
    "sums used elsewhere": ({}, sums_used_elsewhere, X, WEIGHT),
    "heads last": (ATTENTION, heads_last, (2, 7, 4, 64), (2, 9, 4, 64), (2, 9, 4, 64)),
    "a mask": ({}, lambda q, mask: attention(q, q, q, mask), HEADS, (5, 5)),
    "a wide head": ({}, lambda q: attention(q, q, q), (1, 2, 5, 264)),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
@pytest.mark.slow(but_one_in=4)
def test_what_fuses(case):
    expected, function, *shapes = case
    assert_equals_float64(with_cube(function), function, shapes, torch.float16)
    assert fused() == expected


@pytest.mark.parametrize(
    ("expected", "function", "shapes"),
    [(LINEAR, layer, [X, WEIGHT, BIAS]), (ATTENTION, lambda q, k, v: attention(q, k, v), [HEADS] * 3)],
)
@pytest.mark.slow
def test_dynamic_shapes(expected, function, shapes):
    fast = with_cube(function, dynamic=True)
    for rows in (5, 7):
        resized = [[rows if size == 5 else size for size in shape] for shape in shapes]
        assert_equals_float64(fast, function, resized, torch.bfloat16)
    assert fused() == expected


@pytest.mark.only_on("host")  # On a GPU, torch decomposes it.
def test_grouped_heads():
    def grouped(q, k):
        return attention(q, k, k, enable_gqa=True)

    assert_equals_float64(with_cube(grouped), grouped, [HEADS, (2, 2, 9, 64)], torch.float16)
    assert fused() == ATTENTION


def test_float32_attention_is_left_alone():
    with_cube(lambda q: attention(q, q, q))(randn(HEADS))
    assert fused() == {}


def test_they_are_off_by_default():
    compiled(layer, dynamic=False)(randn(X), randn(WEIGHT), randn(BIAS))
    assert fused() == {"gelu": 1}


@pytest.mark.slow
def test_gradients_flow_through_a_fusible_function():
    def work(x, weight):
        heads = F.linear(x, weight).relu()
        return attention(heads, heads, heads).sum()

    inputs = [(randn(shape, dtype=torch.half) / 4).requires_grad_() for shape in (HEADS, (64, 64))]
    found, wanted = (torch.autograd.grad(function(*inputs), inputs) for function in (with_cube(work), work))
    torch.testing.assert_close(found, wanted, rtol=1e-2, atol=1e-2)
