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
