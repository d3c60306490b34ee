"""The caching allocator and its statistics."""

import gc
import itertools
import resource
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from support import capture

MIB = 1 << 20


@pytest.fixture(autouse=True)
def _no_garbage():
    gc.collect()


def test_statistics_follow_tensors():
    torch.npu.reset_peak_memory_stats()
    before = torch.npu.memory_allocated()
    x = torch.empty(1000, dtype=torch.uint8, device="npu")
    assert torch.npu.memory_allocated() == before + 1024
    del x
    assert (torch.npu.memory_allocated(), torch.npu.max_memory_allocated()) == (before, before + 1024)
    torch.npu.reset_peak_memory_stats()
    assert torch.npu.max_memory_allocated() == before


def test_freed_memory_is_reused_until_the_cache_is_emptied():
    torch.npu.empty_cache()
    reserved, (free, total) = torch.npu.memory_reserved(), torch.npu.mem_get_info()
    address = torch.empty(64 << 20, dtype=torch.uint8, device="npu").data_ptr()
    assert torch.empty(64 << 20, dtype=torch.uint8, device="npu").data_ptr() == address
    assert torch.npu.memory_reserved() == reserved + (64 << 20)
    assert torch.npu.mem_get_info() == (free - (64 << 20), total)
    torch.npu.empty_cache()
    assert torch.npu.memory_reserved() == reserved


@pytest.mark.parametrize(
    "allocate", [lambda: torch.empty(1 << 45, device="npu"), lambda: torch.ones(1, device="npu").expand(1 << 45) + 1]
)
def test_too_large_a_tensor(allocate):
    with pytest.raises(torch.OutOfMemoryError, match=r"(NPU|CUDA) out of memory"):
        allocate()
    assert torch.ones(1, device="npu").item() == 1


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 3000) | st.integers(900_000, 12_000_000)), max_size=40))
def test_live_tensors_never_overlap_and_free_blocks_merge(steps):
    torch.npu.empty_cache()
    reserved, slots = torch.npu.memory_reserved(), {}
    for slot, size in steps:
        slots[slot] = torch.empty(size, dtype=torch.uint8, device="npu")
        spans = sorted((tensor.data_ptr(), tensor.data_ptr() + tensor.numel()) for tensor in slots.values())
        assert all(end <= start for (_, end), (start, _) in itertools.pairwise(spans))
    slots.clear()
    torch.npu.empty_cache()
    assert torch.npu.memory_reserved() <= reserved


def empty(mebibytes):
    return torch.empty(mebibytes * MIB, dtype=torch.uint8, device="npu")


def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


@pytest.fixture
def growth():
    """How many MiB more are reserved than at the start of the test."""
    torch.npu.empty_cache()
    before = torch.npu.memory_reserved()
    return lambda: (torch.npu.memory_reserved() - before) // MIB


@pytest.mark.parametrize("sizes", [range(2, 200, 2), range(200, 2, -2)], ids=["growing", "shrinking"])
@pytest.mark.parametrize("kept_mebibytes", [0, 2])
@pytest.mark.only_on("host")  # On cuda the allocator is torch's.
def test_the_cache_follows_a_tensor_whose_size_changes(growth, sizes, kept_mebibytes):
    kept, most = [], 0
    for size in sizes:
        _tensor = empty(size)
        kept.append(empty(kept_mebibytes))
        most = max(most, growth())
    assert most <= 2 * (2 * max(sizes) + kept_mebibytes * len(kept))


@pytest.mark.only_on("host")
def test_captures_of_growing_shapes_share_their_pool(growth):
    pool, x = torch.npu.graph_pool_handle(), torch.ones(1, device="npu")
    sizes = range(MIB // 2, 8 * MIB, MIB // 2)
    graphs = [capture(lambda size=size: (x.expand(size) + 1).mul(2).max(), pool=pool) for size in sizes]
    assert growth() <= 2 * 2 * max(sizes) * x.itemsize // MIB
    for value, (graph, result) in enumerate(graphs):
        x.fill_(value)
        graph.replay()
        assert result.item() == 2 * (value + 1)


@pytest.mark.only_on("host")
def test_a_result_does_not_hold_the_rest_of_its_dead_pool(growth):
    graph, result = capture(lambda: empty(64).fill_(7)[: 4 * MIB].clone())
    graph.replay()
    del graph
    assert growth() <= 6
    assert result.min().item() == 7


@pytest.mark.only_on("host")
@pytest.mark.parametrize("is_asked", [True, False])
def test_a_small_tensor_does_not_hold_a_large_segment(growth, is_asked):
    empty(64).fill_(1)
    survivor, before = empty(2).fill_(7), resident()
    # Pages age by what the whole process has reserved, pinned memory included, which no statistic shows.
    reserved = sum(map(torch.npu.memory_reserved, range(torch.npu.device_count()))) + 64 * MIB
    for _ in range(0 if is_asked else 64 * reserved // (8 * MIB)):
        empty(8)
    if is_asked:
        torch.npu.empty_cache()
    assert growth() <= 16
    assert before - resident() > 40 * MIB
    assert survivor.min().item() == survivor.max().item() == 7


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 90)), max_size=30))
def test_a_loop_soon_stops_asking_the_system_for_memory(steps):
    def bytes_asked_for(rounds):
        for _ in range(rounds):
            slots = {}
            for slot, size in steps:
                slots[slot] = empty(size)
            del slots
        return torch.npu.memory_stats()["reserved_bytes.all.allocated"]

    torch.npu.empty_cache()
    assert bytes_asked_for(10) == bytes_asked_for(100)
