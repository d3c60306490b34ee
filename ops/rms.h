// y = x * rstd * weight, with rstd = 1 / sqrt(mean(x^2) + eps) over each row. Computed in float, and rounded once.
#pragma once

#include "reduce.h"
#include "tables.h"

namespace tiles {

// Input::Load(tile) supplies x as floats. Finish(tile) ends the last visit to a tile, and Release() an earlier one.
template <class T, class W, class Input>
class RmsNorm {
 public:
  static constexpr uint32_t kBytesPerElement =
      Input::kBytesPerElement + Table<W>::kBytesPerElement + Writer<T, float>::kBytesPerElement;

  enum : uint32_t { kSumSquares, kScale, kStages };

  __aicore__ inline RmsNorm(TPipe& pipe, Input& x, GM_ADDR weight, GM_ADDR y, GM_ADDR rstd, uint64_t width, float eps,
                            uint32_t tile_length)
      : x_(x),
        weight_(pipe, weight, /*stride=*/0, tile_length),
        y_(pipe, y, width, tile_length),
        rstd_(pipe, rstd, 0, kMaxRows),
        squares_(pipe),
        width_(AsFloat(width)),
        eps_(eps) {}

  __aicore__ inline void Process(const Visit& visit) {
    const Tile& tile = visit.tile;
    const LocalTensor<float> x = x_.Load(tile), y = y_.Next();
    if (visit.Includes(kSumSquares)) {
      Mul(y, x, x, tile.Span());
      squares_.Reduce(y, tile);
    }
    if (!visit.Includes(kScale)) {
      x_.Release();
      y_.Discard();
      return;
    }

    const bool writes_rstd = tile.column == 0;
    const LocalTensor<float> rstd = writes_rstd ? NextRstd() : LocalTensor<float>();
    float next = ScaleOf(0);  // Computed one row ahead, to hide the latency of the division and root.
    for (uint32_t row = 0; row < tile.rows; ++row) {
      const float scale = next;
      if (row + 1 < tile.rows) next = ScaleOf(row + 1);
      if (writes_rstd) rstd.SetValue(row, scale);
      Muls(y[row * tile.pitch], x[row * tile.pitch], scale, tile.width);
    }
    if (writes_rstd) StoreRstd(tile);
    x_.Finish(tile);
    const Lookup lookup = OnlyRow(tile);
    weight_.Seek(lookup.table);
    ApplyTable<Step::kMul>(y, y, weight_.Values(), tile, lookup);
    y_.Store(tile);
  }

 private:
  __aicore__ inline float ScaleOf(uint32_t row) const { return 1 / sqrt(squares_.Of(row) / width_ + eps_); }

  // This needs a fence, since the scalar unit fills the buffer and its queue orders only the vector unit.
  __aicore__ inline LocalTensor<float> NextRstd() {
    Fence<HardEvent::MTE3_S>();
    return rstd_.Next();
  }

  __aicore__ inline void StoreRstd(const Tile& tile) {
    Fence<HardEvent::S_MTE3>();
    rstd_.Store({0, tile.row, 1, tile.rows, kMaxRows});
  }

  Input& x_;
  Table<W> weight_;
  Writer<T, float> y_;
  Writer<float> rstd_;
  RowSums squares_;
  float width_, eps_;
};

}  // namespace tiles
