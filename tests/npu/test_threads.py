"""Launching, capturing and replaying from several threads."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.testing import assert_close

import ascendc_ops  # noqa: F401

pytestmark = pytest.mark.torch_internals

THREADS = 8
ops = torch.ops.ascendc_ops


def step(x):
    return ops.ascendc_softmax(ops.ascendc_add(x, x.sin())).mul_(2)


def expected(x):
    return 2 * (x + x.sin()).softmax(-1)


def on_every_thread(work):
    start = threading.Barrier(THREADS)
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(lambda index: (start.wait(), work(index))[1], range(THREADS)))


@pytest.mark.parametrize("rows", [2, 300], ids=["tiny", "wide enough for threads of its own"])
def test_eight_threads_launch_capture_and_replay_at_once(rows):
    def work(index):
        generator = torch.Generator().manual_seed(index)
        with torch.npu.device(index % torch.npu.device_count()), torch.npu.stream(stream := torch.npu.Stream()):
            for _ in range(10):
                first, second = torch.randn(2, rows, 128, generator=generator)
                x, graph = first.npu(), torch.npu.NPUGraph()
                assert_close(step(x).cpu(), expected(first))
                with torch.npu.graph(graph, stream=stream, capture_error_mode="thread_local"):
                    y = step(x)
                torch.npu.empty_cache()
                x.copy_(second)
                graph.replay()
                assert_close(y.cpu(), expected(second))

    on_every_thread(work)


def test_replays_of_one_graph_take_turns():
    count, one, graph = torch.zeros(64, device="npu"), torch.ones(64, device="npu"), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        count.copy_(ops.ascendc_add(count, one))
    on_every_thread(lambda _: [graph.replay() for _ in range(2000)])
    assert count.unique().tolist() == [THREADS * 2000]


@pytest.mark.only_on("host")
def test_threads_that_name_no_stream_capture_at_once():
    inside = threading.Barrier(THREADS, timeout=20)

    def work(index):
        x, graph = torch.full([4], float(index), device="npu"), torch.npu.NPUGraph()
        with torch.npu.graph(graph, capture_error_mode="thread_local"):
            inside.wait()
            y = ops.ascendc_add(x, x)
            inside.wait()
        graph.replay()
        return y[0].item()

    assert on_every_thread(work) == [2 * index for index in range(THREADS)]
