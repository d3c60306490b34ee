import pytest
import torch

import ascendc

# The last argument of each entry is a large tensor, because a launch with little data would stay on one thread.
SOURCE = """
GlobalTensor<int32_t> Cells(GM_ADDR memory) {
  GlobalTensor<int32_t> cells;
  cells.SetGlobalBuffer((__gm__ int32_t*)memory);
  return cells;
}

// Each round, every block takes its neighbour's value, and holds it in UB while the others run.
template <class Synchronise>
void Rotate(GM_ADDR x, int32_t blocks, Synchronise synchronise) {
  TPipe pipe;
  TBuf<> buffer;
  pipe.InitBuffer(buffer, 32);
  for (int round = 0; round < 5; ++round) {
    buffer.Get<int32_t>().SetValue(0, Cells(x).GetValue((GetBlockIdx() + 1) % blocks));
    synchronise();
    Cells(x).SetValue(GetBlockIdx(), buffer.Get<int32_t>().GetValue(0));
    synchronise();
  }
}

__global__ void barrier(GM_ADDR x, GM_ADDR) { Rotate(x, GetBlockNum(), [] { SyncAll(); }); }
__global__ void software(GM_ADDR x, GM_ADDR) { Rotate(x, GetBlockNum(), [=] { SyncAll(Cells(x), {}); }); }
__global__ void flags(GM_ADDR x, GM_ADDR) {
  Rotate(x, GetBlockNum(), [] { CrossCoreSetFlag<0, PIPE_MTE3>(7); CrossCoreWaitFlag(7); });
}
__global__ void raw_flags(GM_ADDR x, GM_ADDR y) {
  set_ffts_base_addr((uint64_t)y);
  Rotate(x, GetBlockNum(), [] { ffts_cross_core_sync(PIPE_MTE3, 0x701); wait_flag_dev(7); });
}
__global__ void first_three(GM_ADDR x, GM_ADDR) {
  if (GetBlockIdx() < 3) Rotate(x, 3, [=] { SyncAll(Cells(x), {}, 3); });
}

// Only the first two pairs ever set the flag.
__global__ void pairs(GM_ADDR x, GM_ADDR) {
  if (GetBlockIdx() >= 4) return;
  const int32_t other = Cells(x).GetValue(GetBlockIdx() ^ 1);
  CrossCoreSetFlag<1, PIPE_MTE3>(0);
  CrossCoreWaitFlag(0);
  Cells(x).SetValue(GetBlockIdx(), other);
}

__global__ void raw_pairs(GM_ADDR x, GM_ADDR) {
  if (GetBlockIdx() >= 4) return;
  const int32_t other = Cells(x).GetValue(GetBlockIdx() ^ 1);
  ffts_cross_core_sync(PIPE_MTE3, 0x511);
  CrossCoreWaitFlag(5);
  Cells(x).SetValue(GetBlockIdx(), other);
}

// Sums from the last block down, so each block needs one that has not started yet.
template <class Wait, class Post>
void SumBackwards(GM_ADDR x, Wait wait, Post post) {
  const int32_t me = GetBlockIdx();
  if (me + 1 < GetBlockNum()) {
    wait(me + 1);
    Cells(x).SetValue(me, Cells(x).GetValue(me) + Cells(x).GetValue(me + 1));
  }
  post(me);
}

__global__ void mail(GM_ADDR x, GM_ADDR y) {
  SumBackwards(x, [=](int b) { IBWait(Cells(y), {}, b, 3); }, [=](int b) { IBSet(Cells(y), {}, b, 3); });
}
__global__ void poll(GM_ADDR x, GM_ADDR y) {
  SumBackwards(x, [=](int b) { while (Cells(y).GetValue(16 * b) == 0); }, [=](int b) { Cells(y).SetValue(16 * b, 1); });
}
__global__ void poll_raw(GM_ADDR x, GM_ADDR y) {
  const auto refresh = [=] { DataCacheCleanAndInvalid<int32_t, CacheLine::SINGLE_CACHE_LINE>(Cells(y)); };
  volatile __gm__ int32_t* ready = (__gm__ int32_t*)y;
  SumBackwards(x, [=](int b) { while (!ready[16 * b]) refresh(); }, [=](int b) { ready[16 * b] = 1; });
}

__global__ void poll_with_barrier(GM_ADDR x, GM_ADDR y) {
  volatile __gm__ int32_t* ready = (__gm__ int32_t*)y;
  SumBackwards(x, [=](int b) { while (!ready[16 * b]) PipeBarrier<PIPE_ALL>(); }, [=](int b) { ready[16 * b] = 1; });
}

// The mask is a register of the core, so another block's must not show through.
__global__ void own_mask(GM_ADDR x, GM_ADDR) {
  TPipe pipe;
  TBuf<> buffer;
  pipe.InitBuffer(buffer, 256);
  const LocalTensor<float> t = buffer.Get<float>();
  Duplicate(t, 1, 64);
  SetVectorMask<float>(GetBlockIdx() + 1);
  SyncAll();
  WholeReduceSum<float, false>(t, t, MASK_PLACEHOLDER, 1, 1, 1, 8);
  Cells(x).SetValue(GetBlockIdx(), t.GetValue(0));
}

#define CASE(name, ...) __global__ void name(GM_ADDR x, GM_ADDR y) { __VA_ARGS__; }
CASE(one_skips, if (GetBlockIdx() != 1) SyncAll())
CASE(one_goes_again, SyncAll(); if (GetBlockIdx() == 2) SyncAll())
CASE(never_set, CrossCoreWaitFlag(1))
CASE(no_such_flag, CrossCoreSetFlag<0, PIPE_MTE3>(16))
CASE(raw_never_set, wait_flag_dev(1))
CASE(raw_cube_flag, ffts_cross_core_sync(PIPE_MTE3, 0x121))
CASE(never_posted, IBWait(Cells(y), {}, 0, 0))
CASE(never_taken, IBSet(Cells(y), {}, 0, 0))
CASE(no_such_block, IBSet(Cells(y), {}, 3, 0))
CASE(fault_before_barrier, if (GetBlockIdx() == 2) LocalTensor<float>().GetValue(0); SyncAll())
CASE(fault_while_polled, if (GetBlockIdx() == 2) LocalTensor<float>().GetValue(0); while (Cells(y).GetValue(0) == 0))
"""
FAULTS = {
    "one_skips": "SyncAll: .* would hang. Every block must call SyncAll equally often",
    "one_goes_again": "SyncAll: .* would hang",
    "never_set": "CrossCoreWaitFlag: .* would hang",
    "no_such_flag": "CrossCoreSetFlag: there is no flag 16",
    "raw_never_set": "wait_flag_dev: .* would hang",
    "raw_cube_flag": "ffts_cross_core_sync: it needs a cube core",
    "never_posted": "IBWait: .* would hang. Each IBWait needs an IBSet",
    "never_taken": "IBSet: .* would hang",
    "no_such_block": "IBSet: block 3, event 0 names no slot",
    "fault_before_barrier": "GetValue: a LocalTensor has no buffer",
    "fault_while_polled": "GetValue: a LocalTensor has no buffer",
}


@pytest.fixture(scope="module")
def kernels(build):
    return build(SOURCE)


@pytest.fixture(params=[1, 2, 5], ids="{} threads".format)
def large(request):
    threads = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield torch.zeros(1 << 16, dtype=torch.int32).npu()
    torch.set_num_threads(threads)


def run(entry, blocks, large):
    x = torch.arange(blocks, dtype=torch.int32).npu()
    entry[blocks](x, large.zero_())
    return x.cpu()


@pytest.mark.parametrize("name", ["barrier", "software", "flags", "raw_flags"])
def test_all_blocks_synchronise(kernels, large, name):
    for blocks in (1, 2, 7, 48, 200):
        assert run(kernels[name], blocks, large).tolist() == torch.arange(blocks).roll(-5).tolist()


def test_some_blocks_synchronise(kernels, large):
    assert run(kernels.first_three, 6, large).tolist() == [2, 0, 1, 3, 4, 5]
    assert run(kernels.pairs, 6, large).tolist() == [1, 0, 3, 2, 4, 5]
    assert run(kernels.raw_pairs, 6, large).tolist() == [1, 0, 3, 2, 4, 5]


@pytest.mark.parametrize("name", ["mail", "poll", "poll_raw", "poll_with_barrier"])
def test_a_block_waits_for_a_later_one(kernels, large, name):
    assert run(kernels[name], 48, large).tolist() == torch.arange(48).flip(0).cumsum(0).flip(0).tolist()


def test_each_block_keeps_its_registers(kernels, large):
    assert run(kernels.own_mask, 9, large).tolist() == list(range(1, 10))


@pytest.mark.parametrize("name", FAULTS)
def test_a_wait_that_cannot_end_is_a_fault(kernels, large, assert_faults, name):
    assert_faults(kernels, SOURCE, name, FAULTS[name], None, large)
    assert run(kernels.barrier, 3, large).tolist() == [2, 0, 1]


def test_too_many_blocks_cannot_synchronise(kernels, large):
    with pytest.raises(ascendc.KernelError, match="must all run at once"):
        run(kernels.barrier, 5000, large)


def test_blocks_synchronise_in_a_replay(kernels, large):
    x, graph = torch.arange(11, dtype=torch.int32).npu(), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        kernels.barrier[11](x, large)
    graph.replay()
    graph.replay()
    assert x.tolist() == torch.arange(11).roll(-10).tolist()
