"""Each of the host engine's shortcuts must give the bits of the plain path."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils import _pytree as pytree

import ascendc_ops  # noqa: F401

pytestmark = pytest.mark.only_on("host")

STREAMING_BYTES = 32 << 20
SOURCE = """
#include "kernel_operator.h"
using namespace AscendC;

template <class T>
__aicore__ inline LocalTensor<T> Buffer() {
  TBuf<> buffer;
  GetTPipePtr()->InitBuffer(buffer, 16384);
  return buffer.Get<T>();
}

template <class T>
__aicore__ inline void Move(LocalTensor<T> to, GM_ADDR from, uint32_t bytes) {
  GlobalTensor<T> gm;
  gm.SetGlobalBuffer((__gm__ T*)from);
  DataCopyPad(to, gm, {1, bytes, 0, 0, 0}, {});
}

template <class T>
__aicore__ inline void Move(GM_ADDR to, LocalTensor<T> from, uint32_t bytes) {
  GlobalTensor<T> gm;
  gm.SetGlobalBuffer((__gm__ T*)to);
  DataCopyPad(gm, from, {1, bytes, 0, 0, 0});
}

// Each block copies its share to `middle`, and then the next block's share from there. Only the padding's size counts.
__global__ __aicore__ void relay(GM_ADDR from, GM_ADDR middle, GM_ADDR to, uint32_t bytes, GM_ADDR padding) {
  TPipe pipe;
  auto tile = Buffer<uint8_t>();
  const uint32_t own = GetBlockIdx() * bytes, next = (GetBlockIdx() + 1) % GetBlockNum() * bytes;
  Move(tile, from + own, bytes);
  Move(middle + own, tile, bytes);
  SyncAll();
  Move(tile, middle + next, bytes);
  Move(to + own, tile, bytes);
  if (GetBlockIdx() == 0) *padding = ascendc::engine::streamer() != nullptr;
}

template <class To, class From>
__global__ __aicore__ void convert(__gm__ To* to, __gm__ From* from, uint32_t count) {
  TPipe pipe;
  auto source = Buffer<From>();
  auto target = Buffer<To>();
  Move(source, (GM_ADDR)from, count * sizeof(From));
  Cast(target, source, sizeof(To) < sizeof(From) ? RoundMode::CAST_RINT : RoundMode::CAST_NONE, count);
  Move((GM_ADDR)to, target, count * sizeof(To));
}
"""


@pytest.fixture(scope="module")
def kernels(load_source):
    return load_source(SOURCE)


def assert_same_bits(found, wanted):
    assert torch.equal(found.cpu().view(torch.uint8), wanted.cpu().view(torch.uint8))


@pytest.mark.parametrize("is_streamed", [False, True])
@settings(max_examples=60, deadline=None, database=None)
@given(size=st.integers(1, 600) | st.integers(1, 16384), offsets=st.tuples(*[st.integers(0, 64)] * 3))
def test_copies_of_any_length_and_alignment(kernels, is_streamed, size, offsets):
    padding = torch.empty(STREAMING_BYTES if is_streamed else 1, dtype=torch.uint8, device="npu")
    memory = torch.randint(256, (3, 4 * size + 128), dtype=torch.uint8)
    parts = [(row, slice(offset, offset + 4 * size)) for row, offset in enumerate(offsets)]
    on_npu = memory.npu()
    kernels.relay[4](*(on_npu[part] for part in parts), size, padding)
    memory[parts[1]], memory[parts[2]] = memory[parts[0]], memory[parts[0]].roll(-size)
    assert padding[0] == is_streamed
    assert_same_bits(on_npu, memory)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize(
    ("name", "tensors", "vectors"),
    [
        *((name, 1, 0) for name in ("gelu", "softmax", "swiglu")),
        *((name, 1, 2) for name in ("adaln", "rotary_mul")),
        ("add", 2, 0),
        ("rms_norm", 1, 1),
        ("add_rms_norm", 2, 1),
        ("trig", 3, 0),
    ],
)
def test_an_op_on_a_streamed_tensor_equals_the_op_on_its_parts(name, tensors, vectors, dtype):
    op, width = getattr(torch.ops.ascendc_ops, f"ascendc_{name}"), 3002
    rows = STREAMING_BYTES // dtype.itemsize // width // tensors + 1
    large = [torch.rand(rows, width, dtype=dtype).npu() for _ in range(tensors)]
    small = [torch.randn(width, dtype=dtype).npu() for _ in range(vectors)]
    parts = [[chunk.clone() for chunk in part] for part in zip(*(tensor.chunk(8) for tensor in large), strict=True)]
    whole, *by_parts = (pytree.tree_leaves([op(*given, *small), given]) for given in (large, *parts))
    for found, *wanted in zip(whole, *by_parts, strict=True):
        assert_same_bits(found, torch.cat(wanted))


@pytest.mark.parametrize("narrow", [torch.bfloat16, torch.float16])
@settings(max_examples=60, deadline=None, database=None)
@given(count=st.integers(1, 300), nan_at=st.none() | st.integers(0, 299), seed=st.integers(0, 999))
def test_conversions_of_any_length_with_a_nan_anywhere(kernels, narrow, count, nan_at, seed):
    bits = torch.randint(1 << 32, (300,), generator=torch.Generator().manual_seed(seed))
    bits[::3] = bits[::3] & ~0xFFFF | 0x8000  # Halfway between two bfloat16 values.
    wide = bits.to(torch.int32).view(torch.float32).nan_to_num(torch.inf)
    if nan_at is not None:
        wide.view(torch.int32)[nan_at] = 0x7F800001  # Rounding its bits would make it infinite.
    for source, dtype in [(wide[:count], narrow), (wide[:count].to(narrow), torch.float32)]:
        target = torch.empty(count, dtype=dtype, device="npu")
        kernels.convert.of(dtype, source.dtype)[1](target, source.npu(), count)
        torch.testing.assert_close(target.cpu(), source.to(dtype), rtol=0, atol=0, equal_nan=True)


def test_a_large_angle_does_not_change_its_neighbours():
    def sine_cosine_and_tangent(x):
        sine, cosine = torch.empty_like(x), torch.empty_like(x)
        tangent = torch.ops.ascendc_ops.ascendc_trig(x, sine, cosine)
        return torch.stack([sine, cosine, tangent])

    small = torch.rand(1000, 100).npu() * 60_000 - 30_000
    mixed = torch.cat([small, torch.full((1000, 1), 1e30).npu()], 1)
    assert_same_bits(sine_cosine_and_tangent(mixed)[..., :-1].contiguous(), sine_cosine_and_tangent(small))
