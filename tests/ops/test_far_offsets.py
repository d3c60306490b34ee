"""Offsets past 32 bits. Memory that is never touched costs nothing, so these visit only the end of a huge tensor."""

import pytest
import torch

from ops.cases import make
from support import REPOSITORY

ELEMENTS = 2**32 + 2**20


@pytest.fixture
def huge():
    return torch.empty(ELEMENTS, dtype=torch.half, device="npu")


@pytest.fixture(scope="module", autouse=True)
def _release_memory():
    yield
    torch.npu.empty_cache()


@pytest.fixture(scope="module")
def square_last_tile(load_source):
    source = """
        #include "tables.h"
        using namespace tiles;

        // x is its own table, so a wrong offset in either shows.
        __global__ __aicore__ void square_last_tile(GM_ADDR x, uint64_t rows, uint64_t width) {
          constexpr uint32_t kLength = 64;
          TPipe pipe;
          Reader<half, float> in(pipe, x, width, kLength);
          Table<half> table(pipe, x, width, kLength);
          Writer<half, float> out(pipe, x, width, kLength);
          const Repetition repetition{1, rows, 1};
          const Grid<half> grid(rows, width, kLength, repetition.Band());
          const Tile tile = grid.At(Share(grid.Count()).end - 1);
          const Lookup lookup = repetition.For(tile);
          table.Seek(lookup.table);
          ApplyTable<Step::kMul>(out.Next(), in.Load(tile), table.Values(), tile, lookup);
          in.Release();
          out.Store(tile);
        }"""
    return load_source(source, include_dirs=[REPOSITORY / "ops"]).square_last_tile


@pytest.mark.parametrize(("width", "length"), [(1, 4), (16, 64), (4096, 64), (ELEMENTS, 64)])
def test_the_tiling_that_every_op_shares(huge, square_last_tile, width, length):
    huge[-100:] = 3
    square_last_tile[1](huge, ELEMENTS // width, width)
    assert huge[-100:].tolist() == [3] * (100 - length) + [9] * length


def test_cache_write(huge):
    cache_write = torch.ops.ascendc_ops.ascendc_cache_write
    for cache, slot_dtype in [(huge, torch.int64), (huge.view(-1, 64), torch.int32)]:
        values = make((2, *cache.shape[1:]), torch.half)
        cache_write(values, torch.arange(len(cache) - 2, len(cache), dtype=slot_dtype, device="npu"), cache)
        assert torch.equal(cache[-2:], values)

    # The gap between the pieces of a row is too long for one copy.
    cache, values = huge.view(2, -1, 8).transpose(0, 1), make((1, 2, 8), torch.half)
    cache_write(values, torch.tensor([5], device="npu"), cache)
    assert torch.equal(cache[5], values[0])
