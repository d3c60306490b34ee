"""ATen calls whose capture takes more than "Meta kernel, then the out= form"."""

import pytest
import torch
import torch.nn.functional as F

from support import capture

pytestmark = [pytest.mark.torch_internals, pytest.mark.only_on("host")]


def _unpool(x):
    pooled, indices = F.max_pool2d(x.view(1, 1, 4, 6), 2, return_indices=True)
    return F.max_unpool2d(pooled, indices, 2)


def _convolve_channels_last(x):
    image = x.view(1, 2, 3, 4).contiguous(memory_format=torch.channels_last)
    return F.conv2d(image, x.view(3, 2, 2, 2))


def _into_a_sized_out(x):
    return torch.ops.aten.mse_loss.out(x, x.flip(0), out=x.new_empty(()))


CALLS = {
    "batch_norm": lambda x: torch.native_batch_norm(x, None, None, x.mean(0), x.var(0), False, 0.1, 1e-5),
    "embedding_bag": lambda x: F.embedding_bag((x * 3).long(), x, mode="max"),
    "logcumsumexp": lambda x: x.logcumsumexp(1),
    "geqrf": torch.geqrf,
    "histogram": lambda x: torch.histogram(x, 3),
    "channels_last": _convolve_channels_last,
    "mse_loss": lambda x: F.mse_loss(x, x.flip(0)),
    "smooth_l1_loss": lambda x: F.smooth_l1_loss(x, x.flip(0)),
    "huber_loss": lambda x: F.huber_loss(x, x.flip(0)),
    "binary_cross_entropy": lambda x: F.binary_cross_entropy(x, x.flip(0)),
    "max_unpool2d": _unpool,
    "sized_out": _into_a_sized_out,
    "empty_out": lambda x: torch.cumsum(x, 0, out=x.new_empty(0)),
    "rejects_zeros": lambda x: (x * 9).long() // (x * 3 + 1).long(),
    "known_output_size": lambda x: x.repeat_interleave((x[:, 0] * 0 + 2).long(), 0, output_size=8),
    "integer_index": lambda x: x[(x[0] * 3).long()],
    "fill_through_mask": lambda x: x.clone().index_put_((x > 0.5,), x.new_zeros(())),
    "wrapped_scalar": lambda x: (x * 9).half() * 2.5,
}


@pytest.mark.filterwarnings("ignore:An output with one or more elements was resized")
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_replay_on_fresh_data_equals_eager(call):
    x = torch.rand(4, 6, device="npu")
    graph, result = capture(lambda: call(x))
    for _ in range(2):
        x.uniform_()
        graph.replay()
        torch.testing.assert_close(result, call(x), rtol=0, atol=0, check_stride=True)


def test_running_statistics_change_once_per_replay():
    norm, x = torch.nn.BatchNorm1d(3, momentum=0.5).npu(), torch.full((4, 3), 8.0, device="npu")
    graph, _ = capture(lambda: norm(x))
    assert norm.running_mean.tolist() == [0] * 3
    graph.replay()
    graph.replay()
    assert (norm.running_mean.tolist(), norm.num_batches_tracked.item()) == ([6] * 3, 2)


def test_a_cpu_scalar_is_frozen():
    x, scale = torch.ones(2, device="npu"), torch.tensor(3.0)
    graph, y = capture(lambda: x * scale)
    scale.fill_(5)
    graph.replay()
    assert y.tolist() == [3, 3]


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x + x[:2],
        lambda x: x.add_(x.new_ones(2)),
        lambda x: x.copy_(x[:2]),
        lambda x: F.layer_norm(x, [3], x[:2]),
    ],
)
def test_a_wrong_call_fails_at_capture(call):
    x = torch.ones(3, device="npu")
    with pytest.raises(RuntimeError, match=r"size|shape"):
        capture(lambda: call(x))


def test_a_failure_in_replay_names_the_op_and_leaves_the_graph_usable():
    x, index = torch.arange(3.0, device="npu"), torch.zeros(1, dtype=torch.long, device="npu")
    graph, y = capture(lambda: x.index_select(0, index))
    index.fill_(7)
    with pytest.raises(RuntimeError, match=r"index_select.*out of"):
        graph.replay()
    index.fill_(2)
    graph.replay()
    assert y.tolist() == [2]


def test_replay_ignores_the_callers_modes():
    class Counter(torch.utils._python_dispatch.TorchDispatchMode):
        calls = 0

        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            self.calls += 1
            return func(*args, **(kwargs or {}))

    x = torch.randn(1, 1, 5, 5, device="npu")
    graph, y = capture(lambda: F.conv2d(x, x))
    with Counter() as counter, torch.autocast("cpu"), torch.autocast("npu"):
        graph.replay()
    assert counter.calls == 0
    assert torch.equal(y, F.conv2d(x, x))
