// Works on all of a tile's rows at once, with one number for each row. Unlike reduce.h, it never waits for the scalar
// unit. Each call covers a strip of 64 columns, and has a repeat for each row.
#pragma once

#include "../tiles.h"

namespace tiles {

constexpr float kLowestFloat = -3.40282347e38f, kMinusInfinity = -__builtin_inff();

__aicore__ inline LocalTensor<float> Floats(TPipe& pipe, uint32_t count) {
  TBuf<TPosition::VECCALC> buffer;
  pipe.InitBuffer(buffer, count * sizeof(float));
  return buffer.Get<float>();
}

enum class RowStep { kMax, kAdd, kSub, kMul, kDiv };

// Both methods wait for earlier vector work, and later work waits for them.
class Rows {
  static constexpr uint32_t kStrip = 64, kBlock = ONE_BLK_SIZE / sizeof(float);

 public:
  // `most_rows` is a multiple of 8.
  __aicore__ inline Rows(TPipe& pipe, uint32_t most_rows) : work_(Floats(pipe, most_rows * kStrip)) {}

  // Sets `results` to the maximum or the sum of each row.
  template <RowStep step>
  __aicore__ inline void Reduce(const LocalTensor<float>& results, const LocalTensor<float>& matrix, const Tile& tile) {
    Duplicate(work_, step == RowStep::kMax ? kMinusInfinity : 0.0f, tile.rows * kStrip);
    PipeBarrier<PIPE_V>();
    const BinaryRepeatParams strides(1, 1, 1, kStrip / kBlock, kStrip / kBlock, tile.pitch / kBlock);
    for (uint32_t column = 0; column < tile.width; column += kStrip) {
      const uint64_t lanes = min(tile.width - column, kStrip);
      if constexpr (step == RowStep::kMax) Max(work_, work_, matrix[column], lanes, tile.rows, strides);
      if constexpr (step == RowStep::kAdd) Add(work_, work_, matrix[column], lanes, tile.rows, strides);
      PipeBarrier<PIPE_V>();
    }
    if constexpr (step == RowStep::kMax) {
      WholeReduceMax(results, work_, kStrip, tile.rows, 1, 1, kStrip / kBlock, ReduceOrder::ORDER_ONLY_VALUE);
    } else {
      WholeReduceSum(results, work_, kStrip, tile.rows, 1, 1, kStrip / kBlock);
    }
    PipeBarrier<PIPE_V>();
  }

  // Subtracts from each row its number, or multiplies or divides by it.
  template <RowStep step>
  __aicore__ inline void Apply(const LocalTensor<float>& matrix, const LocalTensor<float>& numbers, const Tile& tile) {
    PipeBarrier<PIPE_V>();
    Brcb(work_, numbers, DivCeil(tile.rows, kBlock), {1, kBlock});  // Fills a block with each number.
    PipeBarrier<PIPE_V>();
    const BinaryRepeatParams strides(1, 1, 0, tile.pitch / kBlock, tile.pitch / kBlock, 1);
    for (uint32_t column = 0; column < tile.width; column += kStrip) {
      const LocalTensor<float> strip = matrix[column];
      const uint64_t lanes = min(tile.width - column, kStrip);
      if constexpr (step == RowStep::kSub) Sub(strip, strip, work_, lanes, tile.rows, strides);
      if constexpr (step == RowStep::kMul) Mul(strip, strip, work_, lanes, tile.rows, strides);
      if constexpr (step == RowStep::kDiv) Div(strip, strip, work_, lanes, tile.rows, strides);
    }
    PipeBarrier<PIPE_V>();
  }

 private:
  LocalTensor<float> work_;
};

}  // namespace tiles
