"""Seeded programs of ops, views, in-place updates and streams, whose replay must equal their eager run."""

import contextlib
import random

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

import ascendc_ops  # noqa: F401
from support import capture

pytestmark = pytest.mark.torch_internals

ops = torch.ops.ascendc_ops
SIDE, STEPS, INPUTS = 8, 40, 3

# Each takes two square matrices, and gives one: a new tensor, a view, or the first of them, updated.
NEW = [
    torch.add,
    torch.maximum,
    ops.ascendc_add,
    lambda a, b: (a @ b).tanh(),
    lambda a, b: torch.where(a > b, a, b * 0.5),
    lambda a, b: torch.cat([a[:3], b[3:]]),
    lambda a, b: a - b.mean(0, keepdim=True),
    lambda a, b: a.gather(1, b.argsort(dim=1, stable=True)),
    lambda a, b: a.bfloat16().float() + torch.full_like(b, 0.25),
    lambda a, b: a + torch.rand_like(b),
    lambda a, b: F.dropout(a, 0.5),
    lambda a, b: F.layer_norm(a, [SIDE], b[0]),
    lambda a, b: ops.ascendc_softmax(a),
    lambda a, b: ops.ascendc_rms_norm(a, b[1])[0],
    lambda a, b: ops.ascendc_swiglu(torch.cat([a, b], 1)).clamp(-4, 4),
]
VIEWS = [
    lambda a, b: a.t(),
    lambda a, b: a.detach(),
    lambda a, b: a.reshape(-1).view(SIDE, SIDE),
    lambda a, b: torch.stack([a, b], 2)[..., 1],
    lambda a, b: torch.cat([a, b])[3 : 3 + SIDE],
]
UPDATES = [
    lambda a, b: a.add_(b.cos()),
    lambda a, b: a.copy_(b.flip(0)),
    lambda a, b: a.t_(),
    lambda a, b: (a[::2].mul_(0.5), a)[1],
    lambda a, b: (a.diagonal().zero_(), a)[1],
    lambda a, b: a.masked_fill_(b > 0, -1),
    lambda a, b: a.index_add_(0, torch.arange(2, device="npu"), b[:2].sin()),
    lambda a, b: (ops.ascendc_cache_write(b[:2] + 1, torch.arange(2, device="npu") * 3, a), a)[1],
]


@contextlib.contextmanager
def forked_onto(stream):
    main = torch.npu.current_stream()
    stream.wait_stream(main)
    with torch.npu.stream(stream):
        yield
    main.wait_stream(stream)


def run_program(seed, inputs, streams):
    choose, values = random.Random(seed), [tensor.detach() for tensor in inputs]
    for _ in range(STEPS):
        function = choose.choice(choose.choice([NEW, NEW, VIEWS, UPDATES]))
        with forked_onto(choose.choice(streams)) if choose.random() < 0.3 else contextlib.nullcontext():
            values.append(function(choose.choice(values), choose.choice(values)))
        if choose.random() < 0.5:  # So that later steps get its memory.
            del values[choose.randrange(len(values))]
    return values


@pytest.mark.parametrize("seed", range(100))
def test_replay_equals_eager(seed):
    streams, static = [torch.npu.Stream() for _ in range(2)], torch.zeros(INPUTS, SIDE, SIDE, device="npu")
    graph, replayed = capture(lambda: run_program(seed, static, streams))
    for fresh in torch.randn(3, *static.shape).npu():
        static.copy_(fresh)
        torch.npu.manual_seed(seed)
        eager = run_program(seed, fresh, streams)
        torch.npu.empty_cache()
        torch.npu.manual_seed(seed)
        graph.replay()
        assert_close([static, *replayed], [fresh, *eager], rtol=0, atol=0)
