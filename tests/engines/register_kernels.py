"""Kernels that exercise UB in registers: the launches of those that qualify, and the reason for each that does not."""

SOURCE = """
#include "kernel_operator.h"
using namespace AscendC;

template <class T> struct Core {
  Core(GM_ADDR from, GM_ADDR to, int length) {
    pipe.InitBuffer(in, 2, length * sizeof(T)), pipe.InitBuffer(out, 2, length * sizeof(T));
    pipe.InitBuffer(first, length * sizeof(T)), pipe.InitBuffer(second, length * sizeof(float));
    x.SetGlobalBuffer((__gm__ T*)from), y.SetGlobalBuffer((__gm__ T*)to);
    a = first.Get<T>(), wide = second.Get<float>();
  }
  void Read(LocalTensor<T> to, int at, uint32_t n) { DataCopyPad(to, x[at], {1, n * sizeof(T), 0, 0, 0}, {}); }
  void Write(LocalTensor<T> from, int at, uint32_t n) { DataCopyPad(y[at], from, {1, n * sizeof(T), 0, 0, 0}); }
  TPipe pipe; TQue<TPosition::VECIN, 1> in; TQue<TPosition::VECOUT, 1> out; TBuf<> first, second;
  GlobalTensor<T> x, y; LocalTensor<T> a; LocalTensor<float> wide;
};
#define KERNEL(name, T, ...) __global__ __aicore__ void name(GM_ADDR x, GM_ADDR y, int length, int n) { \\
  Core<T> c(x, y, length); LocalTensor<T> a = c.a; LocalTensor<float> wide = c.wide; __VA_ARGS__; }
#line 1
KERNEL(tiles_with_a_tail, half, for (int at = GetBlockIdx() * length; at < n; at += GetBlockNum() * length) {
  const int count = min(length, n - at);
  auto tile = c.in.AllocTensor<half>(); c.Read(tile, at, count); c.in.EnQue(tile); tile = c.in.DeQue<half>();
  auto result = c.out.AllocTensor<half>(); Muls(result, tile, half(2), count); c.in.FreeTensor(tile);
  c.out.EnQue(result); result = c.out.DeQue<half>(); c.Write(result, at, count); c.out.FreeTensor(result); })
KERNEL(partial_writes, float, c.Read(a, 0, length); Adds(a[3], a[3], 1.f, n); Duplicate(a[n + 9], 7.f, 5);
  a.SetValue(1, a.GetValue(length - 2)); c.Write(a, 0, length))
KERNEL(varying_place, float, c.Read(a, 0, length); a.SetValue(GetBlockIdx(), a.GetValue(GetBlockIdx() + n));
  c.Write(a, GetBlockIdx() * length, length))
KERNEL(padded_rows, half, Duplicate(a, half(-1), length);
  DataCopyPad(a, c.x, {3, n * 2, 6, 1, 0}, {true, 2, 3, half(9)}); c.Write(a, 0, length))
KERNEL(strided_rows, float, c.Read(a, 0, length); DataCopy(c.y, a, {4, 2, 1, 3}))
KERNEL(halves, float, c.Read(a, 0, length); Sub(wide, a[length / 2], a, length / 2);
  DataCopy(wide[length / 2], a, length / 2); c.Write(wide, 0, length))
KERNEL(reductions, float, c.Read(a, 0, n); ReduceSum(wide, a, wide, n); ReduceMax(wide[1], a, wide, n);
  ReduceMin(wide[2], a[64], wide, 50); ReduceSum(wide[3], a, wide, n - GetBlockIdx()); c.Write(wide, 0, 4))
KERNEL(widths, half, c.Read(a, 0, n); Cast(wide, a, RoundMode::CAST_NONE, n); Muls(wide, wide, 3.f, n);
  Cast(a, wide, RoundMode::CAST_RINT, n); c.Write(a, 0, n))
KERNEL(bytes, uint8_t, c.Read(a, 1, n); c.Write(a, 3, n))
KERNEL(many_tiles, float, for (int at = 0; at < n; ++at) c.Read(a, at * length, length), Exp(a, a, length),
  c.Write(a, at * length, length); c.pipe.Destroy())
KERNEL(through_gm, float, c.Read(a, 0, length); for (int turn = 0; turn < n; ++turn) {
  c.Write(a, 0, length); c.Read(a, 100, length - 100); c.y.SetValue(length, c.y.GetValue(length - 1)); })

KERNEL(neighbours, float, c.Read(a, 0, length); Add(wide, a, a[8], n); c.Write(wide, 0, n))
KERNEL(repeats, float, c.Read(a, 0, length); Add(a, a, a, 64, 2, {}); c.Write(a, 0, length))
KERNEL(two_types, float, c.Read(a, 0, n); auto bits = a.ReinterpretCast<uint16_t>(); Not(bits, bits, 2);
  c.Write(a, 0, n))
KERNEL(into_the_next_buffer, float, Duplicate(a, 5.f, length + n); c.Write(wide, 0, n))
KERNEL(stale_tensor, float, auto old = c.in.AllocTensor<float>(); c.Read(old, 0, n); c.in.FreeTensor(old);
  auto next = c.in.AllocTensor<float>(); c.Read(next, n, n); Add(a, old, next, n); c.Write(a, 0, n))
KERNEL(stale_in_a_loop, float, auto old = c.in.AllocTensor<float>(); c.Read(old, 0, length); c.in.FreeTensor(old);
  for (int turn = 0; turn < n + GetBlockIdx(); ++turn) {
    auto next = c.in.AllocTensor<float>(); c.Read(next, turn, length); c.Write(old, 0, length);
    c.in.FreeTensor(next); old = next; })
KERNEL(a_tile_ahead, float, auto tile = c.in.AllocTensor<float>(); c.Read(tile, 0, length);
  for (int turn = 0; turn < n + GetBlockIdx(); ++turn) {
    auto next = c.in.AllocTensor<float>(); c.Read(next, turn, length); c.Write(tile, 0, length);
    c.in.FreeTensor(tile); tile = next; })
KERNEL(after_a_store, float, c.Read(a, 0, length); const float before = *(__gm__ float*)y; c.y.SetValue(0, 1.f);
  if (*(__gm__ float*)y != before) Add(a, a, a[8], n); c.Write(a, 1, n))
KERNEL(atomic, float, c.Read(a, 0, n); SetAtomicAdd<float>(); c.Write(a, 0, n); SetAtomicNone())

KERNEL(read_from_anywhere, float, c.Read(a, c.x.GetValue(0), length); c.Write(a, 0, length))
KERNEL(polled_by_others, float, if (GetBlockIdx() == 2) c.Read(a, c.x.GetValue(0), length), c.y.SetValue(0, 1);
  do c.Read(a, 0, 8); while (a.GetValue(0) != 0))
KERNEL(count_from_memory, float, Duplicate(a, 1.f, c.x.GetValue(0)); c.Write(a, 0, length))
"""

# The dtype, the blocks, and `length` and `n` for each launch.
IN_REGISTERS = {
    "tiles_with_a_tail": ("float16", 3, [(1024, 9001), (128, 4096)]),
    "partial_writes": ("float32", 1, [(2048, 1030), (64, 5)]),
    "varying_place": ("float32", 7, [(1024, 509)]),
    "padded_rows": ("float16", 1, [(1024, 101), (256, 16)]),
    "strided_rows": ("float32", 1, [(256, 0)]),
    "halves": ("float32", 1, [(4096, 0), (256, 0)]),
    "reductions": ("float32", 1, [(128, 128), (1024, 1001), (6144, 6000)]),
    "widths": ("float16", 1, [(4096, 4096), (1024, 777)]),
    "bytes": ("uint8", 1, [(2048, 2001)]),
    "many_tiles": ("float32", 1, [(32, 600)]),
    "through_gm": ("float32", 1, [(4096, 3)]),
}
IN_SHARED_MEMORY = {
    "neighbours": "do not fall to one thread",
    "repeats": "needs UB to be memory",
    "two_types": "types of two sizes",
    "into_the_next_buffer": "leaves its buffer",
    "stale_tensor": "allocated again",
    "stale_in_a_loop": "allocated again",
    "a_tile_ahead": "which of a queue's buffers",
    "after_a_store": "do not fall to one thread",
    "atomic": "an atomic mode",
}
