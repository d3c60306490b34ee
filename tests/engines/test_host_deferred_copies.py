"""A large op's copies into UB are deferred. Whatever a kernel then does, it must get the bits of the plain path."""

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

import ascendc
from support import capture

pytestmark = pytest.mark.only_on("host")

STREAMING_BYTES, HUGE_PAGE, WINDOW = 32 << 20, 2 << 20, 12288
STEPS = {
    "copy in": "DataCopy(bytes[a], in[b], n)",
    "copy in bursts": "DataCopy(bytes[a], in[b], {2, uint16_t(n / 64), 1, 1})",
    "copy in unaligned": "DataCopyPad(bytes[a], in[b + c / 512], {1, n, 0, 0, 0}, {})",
    "copy out": "DataCopy(out[a], bytes[b], n)",
    "copy over the input": "DataCopy(in[a], bytes[b], n)",
    "set in the input": "in.SetValue(a + 3, 77)",
    "store in the input": "source[a + 3] = 78",
    "copy within": "DataCopy(bytes[a], bytes[b], n)",
    "widen": "Cast(floats[a / 4], narrow[b / 2], RoundMode::CAST_NONE, n / 4)",
    "narrow": "Cast(narrow[a / 2], floats[b / 4], RoundMode::CAST_RINT, n / 4)",
    "subtract": "Sub(floats[a / 4], floats[b / 4], floats[c / 4], n / 4)",
    "scale": "Muls(floats[a / 4], floats[b / 4], 0.5f, n / 4)",
    "scale in repeats": "Muls(floats[a / 4], floats[b / 4], 0.5f, 64, n / 256, {1, 1, 8, 8})",
    "fill": "Duplicate(floats[a / 4], 3.f, n / 4)",
    "reduce": "ReduceMax(floats[a / 4], floats[b / 4], work, n / 4)",
    "gather": "Gather(floats[a / 4], floats[b / 4], offsets, 0, 64)",
    "get and set": "bytes.SetValue(a + 5, bytes.GetValue(b + 7))",
    "use a pointer": "pointer = (__ubuf__ uint8_t*)bytes.GetPhyAddr()",
    "through the pointer": "if (pointer) pointer[a + 2] = pointer[b + 3]",
}
SOURCE = f"""
#include "kernel_operator.h"
using namespace AscendC;

__global__ __aicore__ void interpret(GM_ADDR source, GM_ADDR target, GM_ADDR padding, __gm__ int32_t* program,
                                     uint32_t steps) {{
  TPipe pipe;
  TBuf<> window, indices, scratch;
  pipe.InitBuffer(window, {WINDOW}), pipe.InitBuffer(indices, 256), pipe.InitBuffer(scratch, 512);
  const auto bytes = window.Get<uint8_t>();
  const auto floats = window.Get<float>(), work = scratch.Get<float>();
  const auto narrow = window.Get<bfloat16_t>();
  const auto offsets = indices.Get<uint32_t>();
  GlobalTensor<uint8_t> in, out;
  in.SetGlobalBuffer(source), out.SetGlobalBuffer(target);
  __ubuf__ uint8_t* pointer = nullptr;
  Duplicate(floats, 1.f, {WINDOW} / 4);
  for (uint32_t lane = 0; lane < 64; ++lane) offsets.SetValue(lane, 64 * lane);
  *padding = 0;
  for (; steps > 0; --steps, program += 5) {{
    const uint32_t a = program[1], b = program[2], c = program[3], n = program[4];
    switch (program[0]) {{
      {" ".join(f"case {number}: {code}; break;" for number, code in enumerate(STEPS.values()))}
    }}
    *padding |= !ascendc::engine::current_core->deferred.is_empty();
  }}
  DataCopy(out[{WINDOW}], bytes, {WINDOW});
}}

enum Order {{ kOneBlock, kBarrier, kPolling, kSpinning }};

// Block 0 copies, and the last block then writes to the source through `alias`.
__global__ __aicore__ void copy_then_write(GM_ADDR source, GM_ADDR alias, GM_ADDR target, GM_ADDR padding, int order) {{
  TPipe pipe;
  TBuf<> tile;
  pipe.InitBuffer(tile, 2048);
  GlobalTensor<uint8_t> in, out, flags;
  in.SetGlobalBuffer(source), out.SetGlobalBuffer(target), flags.SetGlobalBuffer(padding);
  const auto signal_or_wait = [&](int flag, int64_t sender) {{
    if (order == kBarrier) return SyncAll();
    if (GetBlockIdx() == sender) return void(static_cast<volatile uint8_t*>(padding)[flag] = 1);
    while (order == kPolling ? !flags.GetValue(flag) : !static_cast<volatile uint8_t*>(padding)[flag]) continue;
  }};
  if (GetBlockIdx() == 0) {{
    DataCopy(tile.Get<uint8_t>(), in, 2048);
    padding[128] = !ascendc::engine::current_core->deferred.is_empty();
  }}
  signal_or_wait(0, 0);
  if (GetBlockIdx() == GetBlockNum() - 1) *alias = 9;
  signal_or_wait(64, GetBlockNum() - 1);
  if (GetBlockIdx() == 0) DataCopy(out, tile.Get<uint8_t>(), 2048);
}}
"""

places = st.sampled_from([0, 2048, 4096]) | st.sampled_from([32, 512, 1024, 3072, 6144])
steps = st.sampled_from(["copy in", "widen"]) | st.sampled_from(["subtract", "scale"]) | st.sampled_from(list(STEPS))
programs = st.lists(st.tuples(steps, places, places, places, st.sampled_from([512, 1024, 2048, 4096])), max_size=16)


def on_a_huge_page(values):
    """The runtime makes only whole huge pages read-only, so only copies from those are deferred."""
    room = torch.empty(2 * HUGE_PAGE, dtype=torch.uint8, device="npu")
    page = room[-room.data_ptr() % HUGE_PAGE :][:HUGE_PAGE]
    page[: len(values)] = values
    return page


@pytest.fixture(scope="module")
def kernels(load_source):
    return load_source(SOURCE)


@pytest.fixture(scope="module")
def interpret(kernels):
    @ascendc.op("test_deferred::interpret", dtypes=torch.uint8, mutates="padding")
    def op(source: torch.Tensor, program: torch.Tensor, padding: torch.Tensor) -> torch.Tensor:
        return source.new_zeros(2 * WINDOW)

    @op.launch
    def _(target, source, program, padding):
        kernels.interpret[1](source, target, padding, program, len(program))

    def run(program, *, is_large):
        """The output, UB and the input afterwards, and then whether anything was deferred."""
        rows = [[list(STEPS).index(step), *numbers] for step, *numbers in program]
        values = torch.randn(WINDOW // 2, generator=torch.Generator().manual_seed(0))
        source = on_a_huge_page(values.bfloat16().view(torch.uint8))
        padding = torch.empty(STREAMING_BYTES if is_large else 1, dtype=torch.uint8, device="npu")
        target = op(source, torch.tensor(rows, dtype=torch.int32).npu(), padding)
        return torch.cat([target, source[:WINDOW]]).cpu(), bool(padding[0])

    return run


@settings(max_examples=1500, deadline=None, database=None)
@given(program=programs)
@example([("copy in", 0, 0, 0, 2048), ("widen", 2048, 0, 0, 4096), ("subtract", 6144, 2048, 2048, 4096)])
@example([("copy in", 6144, 0, 0, 2048), ("widen", 2048, 0, 0, 2048), ("scale", 0, 2048, 0, 2048)])
@example([("copy in", 0, 0, 0, 4096), ("scale", 32, 0, 0, 2048)])
@example([("copy in", 0, 0, 0, 1024), ("widen", 2048, 6144, 0, 2048), ("fill", 6144, 0, 0, 1024)])
@example([("use a pointer", 0, 0, 0, 512), ("copy in", 0, 0, 0, 1024), ("through the pointer", 4096, 0, 0, 512)])
@example([("copy in", 0, 0, 0, 1024), ("store in the input", 0, 0, 0, 512)])
@pytest.mark.slow
def test_any_program_gets_the_same_bits(interpret, program):
    assert torch.equal(interpret(program, is_large=True)[0], interpret(program, is_large=False)[0])


def test_a_copy_is_deferred_only_in_a_large_launch_and_in_its_replay(interpret, kernels):
    assert [interpret([("copy in", 0, 0, 0, 1024)], is_large=large)[1] for large in (False, True)] == [False, True]
    source, program = on_a_huge_page(torch.zeros(WINDOW)), torch.tensor([[0, 0, 0, 0, 1024]]).int().npu()
    padding = torch.zeros(STREAMING_BYTES, dtype=torch.uint8, device="npu")
    graph, _ = capture(lambda: torch.ops.test_deferred.interpret(source, program, padding))
    graph.replay()
    assert padding[0] == 1
    # With no op, no schema says that the source is only read.
    kernels.interpret[1](source, source.new_empty(2 * WINDOW), padding, program, 1)
    assert padding[0] == 0


@pytest.fixture(scope="module")
def copy_then_write(kernels):
    @ascendc.op("test_deferred::copy_then_write", dtypes=torch.uint8, mutates="padding")
    def op(source: torch.Tensor, padding: torch.Tensor, order: int) -> torch.Tensor:
        return source.new_empty(2048)

    @op.launch
    def _(target, source, padding, order):
        kernels.copy_then_write[2 if order else 1](source, source[:1], target, padding, order)

    def run(order, threads):
        """What was copied, the source's first byte afterwards, and whether the copy was deferred."""
        source, before = on_a_huge_page(torch.ones(2048)), torch.get_num_threads()
        padding = source.new_empty(STREAMING_BYTES)
        padding[:256] = 0
        torch.set_num_threads(threads)
        try:
            copied = op(source, padding, ["one block", "barrier", "polling", "spinning"].index(order))
        finally:
            torch.set_num_threads(before)
        return copied.unique().tolist(), source[0].item(), bool(padding[128])

    return run


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("order", ["one block", "barrier", "polling"])
def test_a_store_against_the_schema_does_not_reach_an_earlier_copy(copy_then_write, order, threads):
    assert copy_then_write(order, threads) == ([1], 9, True)


@pytest.mark.slow
def test_a_store_is_refused_if_a_deferring_block_spins_for_it(copy_then_write):
    with pytest.raises(ascendc.KernelError, match=r"argument 'source' was written while .* Mark it"):
        copy_then_write("spinning", 2)
    assert copy_then_write("barrier", 2) == ([1], 9, True)
