"""Ops whose CPU kernel lacks a dtype, and which run on a wider one."""

import pytest
import torch
import torch.nn.functional as F

from support import capture

pytestmark = pytest.mark.torch_internals


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64])
def test_histc_counts_integers_in_their_own_dtype(dtype):
    x = torch.tensor([2, 0, 2, 9, 1, 2], dtype=dtype, device="npu")
    out = x.new_empty(0)
    assert torch.histc(x, 3, 0, 2, out=out) is out
    for counts in (out, x.histc(3, 0, 2)):
        assert (counts.dtype, counts.tolist()) == (dtype, [1, 1, 3])


@pytest.mark.only_on("host")
def test_an_integer_histc_is_replayed():
    x = torch.zeros(4, dtype=torch.int32, device="npu")
    graph, counts = capture(lambda: x.histc(2, 0, 1))
    x[:3] = 1
    graph.replay()
    assert counts.tolist() == [1, 3]


@pytest.mark.only_on("host")
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.avg_pool3d(x.view(1, 2, 2, 4), 2),
        lambda x: F.interpolate(x.view(1, 1, 4, 4), size=2, mode="bilinear", antialias=True),
        lambda x: F.interpolate(x.view(1, 1, 4, 4), size=2, mode="bicubic", antialias=True),
        lambda x: F.multi_margin_loss(x, torch.arange(4, device=x.device)),
        lambda x: F.multilabel_margin_loss(x, torch.arange(-1, 3, device=x.device).flip(0).repeat(4, 1)),
        lambda x: x.round(decimals=1) + x.clone().round_(decimals=1) * 0,
    ],
)
def test_half_precision_is_computed_in_float(function, dtype):
    values = torch.randn(4, 4).to(dtype)
    outcomes = []
    for x in (values.npu().requires_grad_(), values.float().requires_grad_()):
        y = function(x)
        outcomes.append([y, *torch.autograd.grad(y.sum(), x)])
    torch.testing.assert_close(outcomes[0], [each.to("npu", dtype) for each in outcomes[1]])


@pytest.mark.parametrize("dtype", [torch.int8, torch.int16, torch.int32, torch.int64, torch.bool])
@pytest.mark.parametrize(
    "draw",
    [
        lambda dtype: torch.randn(64, dtype=dtype, device="npu"),
        lambda dtype: torch.randn_like(torch.empty(8, 8, dtype=dtype, device="npu").T),
        lambda dtype: torch.normal(20.0, 5.0, (64,), dtype=dtype, device="npu"),
        lambda dtype: torch.empty(64, dtype=dtype, device="npu").uniform_(-50, 50),
    ],
)
def test_random_integers_are_real_numbers_converted(draw, dtype):
    torch.manual_seed(3)
    expected = draw(torch.float64).to(dtype)
    torch.manual_seed(3)
    torch.testing.assert_close(draw(dtype), expected)


def test_each_replay_draws_new_normal_integers():
    graph, values = capture(lambda: torch.empty(256, dtype=torch.int32, device="npu").normal_(0, 100))
    graph.replay()
    first = values.cpu()
    graph.replay()
    assert 70 < first.float().std() < 130
    assert not torch.equal(values.cpu(), first)


def test_masked_select_takes_a_mask_of_bytes():
    x, mask = torch.arange(4.0).npu(), torch.tensor([0, 2, 0, 1], dtype=torch.uint8).npu()
    assert torch.masked_select(x, mask).tolist() == [1, 3]
    assert torch.masked_select(x, mask, out=x.new_empty(0)).tolist() == [1, 3]
