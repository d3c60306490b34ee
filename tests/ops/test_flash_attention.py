import functools

import pytest
import torch
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

import ascendc
from ops import cases
from ops.cases import exact, make

attention = torch.ops.ascendc_ops.ascendc_flash_attention

each_dtype = pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
with_and_without_mask = pytest.mark.parametrize("causal", [False, True])
# Heads of q and of k, queries, keys, and the head sizes of q and of v.
SHAPES = [
    (2, 2, 1, 1, 64, 64),
    (6, 2, 1, 300, 128, 128),
    (2, 1, 17, 65, 1, 3),
    (1, 1, 128, 256, 64, 64),
    (2, 1, 129, 257, 80, 80),
    (1, 1, 600, 530, 128, 128),
    (1, 1, 300, 9, 33, 129),
    (1, 1, 270, 600, 256, 256),
]


def in_torch(q, k, v, causal=False, scale=None):
    with sdpa_kernel(SDPBackend.MATH):  # The fused kernel gives NaN for a mask with a scale that is not positive.
        return F.scaled_dot_product_attention(q, k, v, is_causal=causal, scale=scale, enable_gqa=True)


def inputs(dtype, heads, kv_heads, queries, keys, size, value_size, batch=2):
    shapes = (heads, queries, size), (kv_heads, keys, size), (kv_heads, keys, value_size)
    return [make((batch, *shape), dtype) for shape in shapes]


def assert_matches(q, k, v, causal=False, scale=None):
    """The weights are rounded to the dtype, so the error is relative to the values and not to their average."""
    found, eps = attention(q, k, v, causal, scale), torch.finfo(q.dtype).eps
    cases.assert_rounds_to(found, in_torch(*map(exact, (q, k, v)), causal, scale), q.dtype, rtol=eps, atol=eps)


@each_dtype
@with_and_without_mask
def test_matches_float64(dtype, causal):
    for shape in SHAPES:
        assert_matches(*inputs(dtype, *shape), causal)


@with_and_without_mask
@pytest.mark.parametrize("scale", [0.0, -0.3, 8.0])
def test_scales(causal, scale):
    assert_matches(*inputs(torch.bfloat16, 1, 1, 40, 300, 64, 64), causal, scale)


@pytest.mark.parametrize("order", [1, -1])
def test_scores_beyond_the_range_of_float16(order):
    q, k, v = inputs(torch.float16, 1, 1, 3, 600, 64, 64)
    k[:] = order * torch.arange(600, device="npu")[:, None]
    assert torch.equal(attention(q.fill_(100), k, v), v[:, :, [-1 if order == 1 else 0] * 3])


@pytest.mark.parametrize("hidden", [slice(0, 300), slice(200, 600), slice(0, 600)], ids=str)
def test_a_score_of_minus_infinity_has_no_weight(hidden):
    q, k, v = inputs(torch.float16, 1, 1, 3, 600, 64, 64)
    q[..., 0], k[:, :, hidden, 0] = 1, -torch.inf
    assert_matches(q, k, v)


def test_a_nan_in_a_key_reaches_only_the_queries_that_see_it():
    q, k, v = inputs(torch.float16, 1, 1, 40, 40, 64, 64, batch=1)
    k[0, 0, 21, 5] = torch.nan
    assert attention(q, k, v, True).isnan().any(-1).flatten().tolist() == [False] * 21 + [True] * 19


@with_and_without_mask
def test_empty_inputs(causal):
    for batch, *shape in [(0, 2, 1, 3, 3), (1, 0, 0, 3, 3), (1, 2, 1, 0, 3), (1, 2, 1, 3, 0)]:
        q, k, v = inputs(torch.float16, *shape, 64, 64, batch)
        assert torch.equal(attention(q, k, v, causal), torch.zeros_like(q))


@pytest.mark.parametrize("layout", [*cases.LAYOUTS, lambda x: x.transpose(1, 2).contiguous().transpose(1, 2)])
def test_layouts(layout):
    assert_matches(*map(layout, inputs(torch.float16, 4, 2, 5, 7, 64, 64)), True)


def test_the_bits_do_not_depend_on_the_number_of_blocks():
    tensors, results = inputs(torch.float16, 3, 1, 300, 300, 64, 64), []
    for blocks in (1, 3, 48):
        with ascendc.testing.override_platform(blocks=blocks):
            results.append(attention(*tensors, True))
    assert all(torch.equal(result, results[0]) for result in results)


def test_the_workspace_does_not_grow_with_the_tokens():
    def beyond_the_result(tokens):
        q, k, v = inputs(torch.float16, 1, 1, tokens, tokens, 16, 16)
        with ascendc.testing.override_platform(blocks=2):
            return cases.peak_bytes(lambda: attention(q, k, v)) - q.nbytes

    assert beyond_the_result(256) == beyond_the_result(1024)


@each_dtype
@with_and_without_mask
def test_gradients(dtype, causal):
    ours, theirs = (functools.partial(function, causal=causal, scale=0.2) for function in (attention, in_torch))
    cases.assert_same_gradients(ours, theirs, inputs(dtype, 4, 2, 5, 7, 16, 24))


def test_bad_arguments():
    q, k, v = inputs(torch.float16, 4, 2, 5, 7, 64, 64)
    for arguments, message in [
        ((q[0], k, v), r"'q' must have the shape \[batch, heads, tokens, head size\]"),
        ((q, k, v.repeat(1, 1, 1, 5)), "'v' must have the shape .* with a head size of 1 to 256"),
        ((q, k.bfloat16(), v), "'k' must have q's dtype"),
        ((q, k[:1], v[:1]), "'k' must have the batch and the head size of q"),
        ((q, k[..., :32], v), "'k' must have the batch and the head size of q"),
        ((q[:, :3], k, v), "'k' must have a number of heads that divides q's, 3, but got 2"),
        ((q, k, v[:, :, :6]), "'v' must have the batch, heads and tokens of k"),
    ]:
        with pytest.raises(RuntimeError, match=f"ascendc_flash_attention: argument {message}"):
            attention(*arguments)
