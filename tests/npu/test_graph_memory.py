"""Graph pools, and the memory that a graph keeps valid."""

import gc

import pytest
import torch

import ascendc_ops  # noqa: F401
from support import capture, run_python

pytestmark = pytest.mark.torch_internals

add = torch.ops.ascendc_ops.ascendc_add
MIB = 1 << 20


def reserved():
    gc.collect()
    torch.npu.empty_cache()
    return torch.npu.memory_reserved()


def chain(x, length=100):
    y = x
    for _ in range(length):
        y = y + x
    return y


@pytest.mark.only_on("host")
def test_dead_temporaries_are_reused_within_a_capture():
    x = torch.ones(MIB // 8, device="npu")
    before = reserved()
    graph, y = capture(lambda: chain(x))
    assert reserved() - before == 2 * MIB
    graph.replay()
    assert y.unique().tolist() == [101]


@pytest.mark.only_on("host")
def test_a_pool_outlives_its_tensors_and_ends_with_its_graph():
    x = torch.ones(4 * MIB, device="npu")
    before = reserved()
    graph = capture(lambda: x + x)[0]
    assert reserved() == before + 16 * MIB
    graph.replay()
    graph.reset()
    assert torch.npu.memory_reserved() == before


@pytest.mark.only_on("host")
def test_outputs_outlive_their_graph():
    x = torch.ones(4 * MIB, device="npu")
    before = reserved()
    graph, y = capture(lambda: x + x)
    graph.replay()
    del graph
    assert reserved() == before + 16 * MIB
    assert y[-1].item() == 2
    del y
    assert torch.npu.memory_reserved() == before


def test_pool_handles_and_sharing():
    x = torch.ones(4 * MIB, device="npu")
    first, _ = capture(lambda: (x + x).sum())
    handle, before = torch.npu.graph_pool_handle(), reserved()
    assert (handle[0], first.pool()[1]) == (0, 0)
    assert handle[1] > 0 < first.pool()[0]
    second, total = capture(lambda: (x * 3).max(), pool=first.pool())
    assert (reserved(), second.pool()) == (before, first.pool())
    del first
    reserved()
    second.replay()
    assert total.item() == 3
    assert capture(list, pool=handle)[0].pool() == handle


@pytest.mark.parametrize("function", [add, torch.add], ids=["kernel", "aten"])
@pytest.mark.parametrize("size", [8, 8 * MIB])
@pytest.mark.only_on("host")
def test_replay_is_safe_after_its_input_is_dropped(function, size):
    inputs = [torch.ones(size, device="npu")]
    graph, y = capture(lambda: function(inputs[0], inputs[0].add_(1)))
    allocated, input_bytes = torch.npu.memory_allocated(), inputs[0].nbytes
    inputs.clear()
    assert torch.npu.memory_allocated() <= allocated - input_bytes, "the graph must not keep the tensor alive"
    reserved()
    unrelated = torch.zeros(size, device="npu")
    graph.replay()
    assert (y.unique().tolist(), unrelated.unique().tolist()) == ([4], [0])


@pytest.mark.only_on("host")
def test_replay_is_safe_after_another_graph_and_its_output_are_dropped():
    x = torch.ones(8 * MIB, device="npu")
    before = reserved()
    producer = list(capture(lambda: x + x))
    producer[0].replay()
    consumer, total = capture(lambda: producer[1].max())
    producer.clear()
    reserved()
    consumer.replay()
    assert total.item() == 2
    del consumer, total
    assert reserved() == before


@pytest.mark.parametrize(
    ("rounds", "body"),
    [
        (100_000, "graph.replay()"),
        pytest.param(1_000, "graph, y = capture(); graph.replay()", marks=pytest.mark.only_on("host")),
    ],
    ids=["replays", "captures"],
)
@pytest.mark.slow
def test_memory_stays_flat(rounds, body):
    done = run_python(f"""
        import os, pathlib, torch, ascendc_ops
        x = torch.ones(4, 64, device="npu")

        def capture():
            graph = torch.npu.NPUGraph()
            with torch.npu.graph(graph):
                y = torch.ops.ascendc_ops.ascendc_add(x, torch.rand_like(x)).relu()
            return graph, y

        def usage():
            pages = int(pathlib.Path("/proc/self/statm").read_text().split()[1])
            return pages * os.sysconf("SC_PAGESIZE"), torch.npu.memory_reserved()

        graph, y = capture()
        for count in (100, {rounds}):
            before = usage()
            for _ in range(count):
                {body}
        print(*(now - then for now, then in zip(usage(), before)))
    """)
    resident_growth, reserved_growth = map(int, done.stdout.split())
    assert reserved_growth == 0
    assert resident_growth < MIB // 4
