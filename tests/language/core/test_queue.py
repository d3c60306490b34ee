import pytest
import torch

import ascendc

SOURCE = """
constexpr int32_t BUFFER_NUM = 2, TILE = 64;

template <typename T>
class KernelAdd {
 public:
  __aicore__ inline KernelAdd() {}
  __aicore__ inline void Init(GM_ADDR x, GM_ADDR y, uint32_t length) {
    tiles = length / GetBlockNum() / TILE;
    xGm.SetGlobalBuffer((__gm__ T*)x + tiles * TILE * GetBlockIdx(), tiles * TILE);
    yGm.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(y) + tiles * TILE * GetBlockIdx());
    pipe.InitBuffer(in, BUFFER_NUM, TILE * sizeof(T));
    pipe.InitBuffer(out, BUFFER_NUM, TILE * sizeof(T));
  }
  __aicore__ inline void Process() {
    for (int32_t i = 0; i < tiles; i++) { CopyIn(i); Compute(); CopyOut(i); }
  }

 private:
  __aicore__ inline void CopyIn(int32_t i) {
    LocalTensor<T> x = in.template AllocTensor<T>();
    DataCopy(x, xGm[i * TILE], TILE);
    in.EnQue(x);
  }
  __aicore__ inline void Compute() {
    auto x = in.DeQue<T>(), y = out.AllocTensor<T>();
    AscendC::Add(y, x, x, TILE);
    out.EnQue<T>(y);
    in.FreeTensor(x);
  }
  __aicore__ inline void CopyOut(int32_t i) {
    LocalTensor<T> y = out.DeQue<T>();
    DataCopy(yGm[i * TILE], y, TILE);
    out.FreeTensor<T>(y);
  }

  TPipe pipe;
  TQue<QuePosition::VECIN, 1> in;
  TQue<TPosition::VECOUT, BUFFER_NUM> out;
  GlobalTensor<T> xGm, yGm;
  uint32_t tiles;
};
extern "C" __global__ __aicore__ void twice(GM_ADDR x, GM_ADDR y, uint32_t length) {
  KernelAdd<half> op;
  op.Init(x, y, length);
  op.Process();
}

#define CASE(name, ...) \\
  __global__ __aicore__ void name(GM_ADDR x) { \\
    TPipe pipe; \\
    TQue<TPosition::VECIN, 1> q, spare; \\
    pipe.InitBuffer(q, 2, 33); \\
    GlobalTensor<float> gm; \\
    gm.SetGlobalBuffer((__gm__ float*)x); \\
    const auto take = [&] { return q.AllocTensor<float>(); }; \\
    __VA_ARGS__; \\
  }
CASE(fifo, TQue<TPosition::VECCALC, 16> deep; pipe.InitBuffer(deep, 16, 32);
     LocalTensor<float> held[16];
     for (int i = 0; i < 16; ++i) (held[i] = deep.AllocTensor<float>()).SetValue(0, i);
     for (int i = 0; i < 16; ++i) deep.EnQue(held[i * 7 % 16]);
     for (int i = 0; deep.HasTensorInQue(); ++i) gm(i) = deep.DeQue<float>()(0))
CASE(bound, TQueBind<TPosition::VECIN, TPosition::VECOUT, 2> bind; pipe.InitBuffer(bind, 2, 32);
     auto t = bind.AllocTensor<float>(); DataCopy(t, gm[8], 8); bind.EnQue(t);
     t = bind.DeQue<float>(); DataCopy(gm, t, 8); bind.FreeTensor(t))
CASE(allocator, for (int i = 0; i < 5; ++i) {
       auto a = take(), b = take(); Duplicate(a, i, 16); Duplicate(b, 10, 16);
       gm(i) = a(15) + b(0); q.FreeTensor(b); q.FreeTensor(a); })
CASE(layout, TBuf<TPosition::VECCALC> buffer; pipe.InitBuffer(buffer, 100); auto first = take();
     gm(0) = first.GetSize(); gm(1) = buffer.Get<half>().GetSize(); gm(2) = buffer.Get<half>(5).GetSize();
     gm(3) = buffer.GetWithOffset<float>(8, 32).GetPhyAddr() - first.GetPhyAddr();
     gm(4) = buffer.Get<int4b_t>()[64].GetSize())
CASE(buffer_as_queue, TBuf<> buffer; pipe.InitBuffer(buffer, 32); auto held = buffer.AllocTensor<float>();
     held.SetValue(0, 6); buffer.EnQue(held); buffer.FreeTensor(held); gm.SetValue(0, buffer.DeQue<float>()(0)))
CASE(copied_pipe, TBuf<> first, second; pipe.InitBuffer(first, 32); TPipe other; other = pipe;
     other.InitBuffer(second, 32); gm.SetValue(0, second.Get<float>().GetPhyAddr() - first.Get<float>().GetPhyAddr()))
CASE(freed_elsewhere, for (int i = 0; i < 20; ++i) spare.FreeTensor(take()); gm.SetValue(0, take().GetSize()))
CASE(depth_zero, TQue<TPosition::VECIN, 0> direct; pipe.InitBuffer(direct, 1, 32); LocalTensor<float> t, u;
     direct.AllocTensor(t); t.SetValue(0, 4); direct.EnQue(t); direct.DeQue(u); gm.SetValue(0, u(0)))
CASE(own_layout, LocalTensor<float> t(TPosition::VECCALC, 1024, 8); Duplicate(t, 2, 8); ReduceSum(t, t, t, 8);
     int64_t bits = get_acc_val(); gm.SetValue(0, GetAccVal<float>()); gm.SetValue(1, *(float*)&bits))
CASE(overtaken, LocalTensor<float> t(TPosition::VECCALC, 0, 128); CreateVecIndex(t, 0, 64); Adds(t[8], t, 0, 64);
     Cast(t.ReinterpretCast<half>(), t[8], RoundMode::CAST_NONE, 64);
     Cast(t, t.ReinterpretCast<half>(), RoundMode::CAST_NONE, 64); DataCopy(gm, t[48], 16))
CASE(asserted, assert(GetBlockIdx() < 0, "block %d\\n", 1))
CASE(trapped, assert(GetBlockIdx() >= 0); Trap())
CASE(no_sum, GetAccVal<float>())
CASE(freed_both_ways, auto t = take(); spare.FreeTensor(t); spare.FreeTensor(t); q.FreeTensor(t))
CASE(whole_ub, GetTPipePtr()->Reset(); TBuf<> all; pipe.InitBuffer(all, TOTAL_UB_SIZE - 256);
     auto t = all.Get<float>(); Duplicate(t, 3, t.GetSize()); gm(0) = t(t.GetSize() - 1))
CASE(event_ids, gm(0) = pipe.AllocEventID<HardEvent::V_S>(); gm(1) = pipe.FetchEventID(HardEvent::V_S);
     gm(2) = pipe.AllocEventID<HardEvent::V_S>(); gm(3) = pipe.AllocEventID<HardEvent::S_V>();
     pipe.ReleaseEventID<HardEvent::V_S>(0); gm(4) = pipe.FetchEventID(HardEvent::V_S))

#define TOO_MUCH pipe.InitBuffer(spare, 3, 96 * 1024); auto inside = spare.AllocTensor<float>(); \\
  auto across = spare.AllocTensor<float>(); auto outside = spare.AllocTensor<float>()
CASE(untouched_excess, TOO_MUCH; Duplicate(across, 5, 8); DataCopy(gm, across, 8); spare.FreeTensor(outside))
CASE(excess_vector, TOO_MUCH; Duplicate(across, 0, across.GetSize()))
CASE(excess_copy, TOO_MUCH; DataCopy(outside, gm, 8))
CASE(excess_scalar, TOO_MUCH; outside.SetValue(0, 1))
CASE(excess_reference, TOO_MUCH; gm(0) = outside(0))
CASE(excess_pointer, TOO_MUCH; *(__ubuf__ float*)outside.GetPhyAddr() = 1)
CASE(excess_work, TOO_MUCH; ReduceSum(inside, inside, outside, 8))
CASE(stray_pointer, TOO_MUCH; ((volatile __ubuf__ float*)inside.GetPhyAddr())[60000] = 1)
CASE(negative_size, pipe.InitBuffer(spare, 1, -32))
CASE(no_buffers, pipe.InitBuffer(spare, 0, 32))
CASE(never_initialised, spare.AllocTensor<float>())
CASE(scratch_never_initialised, TBuf<>().Get<float>())
CASE(exhausted, take(); take(); q.AllocTensor<float>())
CASE(too_deep, q.EnQue(take()); q.EnQue(take()))
CASE(empty, q.DeQue<float>())
CASE(freed_twice, auto t = take(); q.FreeTensor(t); q.FreeTensor(t))
CASE(queued_after_free, auto t = take(); q.FreeTensor(t); q.EnQue(t))
CASE(freed_while_queued, auto t = take(); q.EnQue(t); q.FreeTensor(t))
CASE(foreign, pipe.InitBuffer(spare, 1, 32); spare.EnQue(take()))
CASE(no_pipe, pipe.Destroy(); GetTPipePtr())
CASE(no_event_ids, for (int i = 0; i < 9; ++i) pipe.AllocEventID<HardEvent::V_S>())
CASE(unbound, Abs(take(), LocalTensor<float>()[8], 8))
CASE(long_count, Duplicate(take(), 0, 50000))
CASE(negative_count, auto t = take(); Adds(t, t, 1, -8))
CASE(wrapped_count, DataCopy(take(), gm, 0u - 8))
CASE(negative_index, take().GetValue(-1))
CASE(far_index, take().SetValue(1 << 20, 0))
CASE(wide_gaps, DataCopyPad(take(), gm, {2, 4, 0, 1 << 30, 0}, {}))
CASE(unbound_gm, DataCopy(take(), GlobalTensor<float>(), 8))
CASE(far_gm, gm.SetValue(uint64_t{1} << 40, 0))
CASE(one_block_only, if (GetBlockIdx() == 2) q.DeQue<float>())
"""
RESULTS = {
    "fifo": [i * 7 % 16 for i in range(16)],
    "bound": list(range(8, 16)),
    "allocator": [10, 11, 12, 13, 14],
    "layout": [16, 64, 5, 160, 192],
    "buffer_as_queue": [6],
    "copied_pipe": [32],
    "freed_elsewhere": [16],
    "depth_zero": [4],
    "own_layout": [16, 16],
    "overtaken": list(range(48, 64)),
    "whole_ub": [3],
    "untouched_excess": [5] * 8,
    "event_ids": [0, 1, 1, 0, 0],
}
FAULTS = {
    "excess_vector": "Duplicate: UB overflow: 98304 bytes at offset 98432 .*InitBuffer",
    "excess_copy": "DataCopy: UB overflow: .*InitBuffer",
    "excess_scalar": "SetValue: UB overflow: .*InitBuffer",
    "excess_reference": r"operator\(\): UB overflow: .*InitBuffer",
    "excess_pointer": "GetPhyAddr: UB overflow: .*InitBuffer",
    "excess_work": "ReduceSum: UB overflow: .*InitBuffer",
    "negative_size": "InitBuffer: UB overflow",
    "no_buffers": "InitBuffer: a queue takes 1 to 16 buffers, not 0",
    "never_initialised": "AllocTensor: .*Call pipe.InitBuffer",
    "scratch_never_initialised": "TBuf::Get: .*Call pipe.InitBuffer",
    "exhausted": "AllocTensor: all 2 buffer",
    "too_deep": "EnQue: .*depth of 1",
    "empty": "DeQue: the queue is empty",
    "freed_twice": "FreeTensor: .*already freed",
    "queued_after_free": "EnQue: .*already freed",
    "freed_while_queued": "FreeTensor: .*still in the queue",
    "asserted": r"assert: GetBlockIdx\(\) < 0 is false",
    "trapped": "Trap: ",
    "no_sum": "GetAccVal: there is no sum yet",
    "freed_both_ways": "FreeTensor: the tensor was already freed",
    "foreign": "EnQue: .*does not belong to this queue",
    "no_pipe": "GetTPipePtr: no TPipe",
    "no_event_ids": "AllocEventID: all 8 ids",
    "unbound": "Abs: a LocalTensor has no buffer",
    "long_count": "Duplicate: UB overflow: 200000 bytes at offset 0",
    "negative_count": "Adds: UB overflow: .*negative",
    "wrapped_count": "DataCopy: .*outside device memory",
    "negative_index": "GetValue: UB overflow: .*negative",
    "far_index": "SetValue: UB overflow",
    "wide_gaps": "DataCopyPad: UB overflow",
    "unbound_gm": "DataCopy: .*outside device memory. Check SetGlobalBuffer",
    "far_gm": "SetValue: .*outside device memory",
    "one_block_only": "DeQue: the queue is empty",
}


@pytest.fixture(scope="module")
def kernels(build):
    return build(SOURCE)


def test_a_double_buffered_kernel_class(kernels, launch):
    x = torch.randn(8 * 5 * 64).half()
    assert torch.equal(launch(kernels.twice, x, torch.zeros_like(x), len(x), blocks=8)[1], x + x)


@pytest.mark.parametrize("name", RESULTS)
def test_legal_uses(kernels, launch, name):
    assert launch(kernels[name], torch.arange(16.0))[0].tolist()[: len(RESULTS[name])] == RESULTS[name]


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_cites_its_line_and_the_next_launch_works(kernels, launch, assert_faults, name):
    assert_faults(kernels, SOURCE, name, FAULTS[name], torch.zeros(16).npu())
    assert launch(kernels.fifo, torch.zeros(16))[0].tolist() == RESULTS["fifo"]


@pytest.mark.only_on("host")
def test_a_raw_pointer_cannot_run_off_the_end_of_ub(kernels, launch):
    with pytest.raises(ascendc.KernelError, match="a raw pointer ran past the end of UB"):
        launch(kernels.stray_pointer, torch.arange(16.0))
