import gc
import itertools

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st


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
        spans = sorted((it.data_ptr(), it.data_ptr() + it.numel()) for it in slots.values())
        assert all(end <= start for (_, end), (start, _) in itertools.pairwise(spans))
    slots.clear()
    torch.npu.empty_cache()
    assert torch.npu.memory_reserved() <= reserved
