// A table is a matrix whose rows are broadcast over those of a larger one: a weight, a cosine, a shift.
#pragma once

#include "transfer.h"

namespace tiles {

// The rows of a table that one tile needs. The first serves `first_repeats` rows of the tile, and each other `repeats`.
struct Lookup {
  Tile table;
  uint32_t first_repeats, repeats;
};

// The larger matrix has rows [any][cycles][period][repeats], and the table has rows [any][period].
struct Repetition {
  // The table does not wrap around within a band of this many rows, so no tile may cross a band's end.
  __aicore__ inline uint64_t Band() const { return period * repeats; }

  __aicore__ inline Lookup For(const Tile& tile) const {
    const uint64_t run = tile.row / repeats, used = tile.row % repeats;
    const uint32_t rows = (used + tile.rows - 1) / repeats + 1;
    return {{run / period / cycles * period + run % period, tile.column, rows, tile.width, tile.pitch},
            static_cast<uint32_t>(min(repeats - used, kMaxRows)),
            static_cast<uint32_t>(min(repeats, kMaxRows))};
  }

  uint64_t cycles, period, repeats;
};

// For a table with one row and a stride of 0. UB holds a copy for each of the tile's rows, so one call covers them all.
__aicore__ inline Lookup OnlyRow(const Tile& tile) {
  return {{0, tile.column, tile.rows, tile.width, tile.pitch}, 1, 1};
}

// Caches one tile of a table in UB, as floats.
template <class T>
class Table {
  static constexpr bool kConverts = !IsSameType<T, float>::value;

 public:
  static constexpr uint32_t kBytesPerElement = sizeof(float) + (kConverts ? sizeof(T) : 0);

  __aicore__ inline Table(TPipe& pipe, GM_ADDR source, uint64_t stride, uint32_t tile_length)
      : source_(source, stride), has_one_row_(stride == 0) {
    pipe.InitBuffer(values_, tile_length * sizeof(float));
    if constexpr (kConverts) pipe.InitBuffer(unconverted_, tile_length * sizeof(T));
  }

  // Loads the tile unless it is already there. Returns whether it was loaded.
  __aicore__ inline bool Seek(const Tile& tile) {
    if (tile.row == loaded_.row && tile.column == loaded_.column && tile.rows <= loaded_.rows) return false;
    const LocalTensor<T> read = (kConverts ? unconverted_ : values_).template Get<T>();
    Tile distinct = tile;
    if (has_one_row_) distinct.rows = 1;
    Fence<HardEvent::V_MTE2>();
    source_.Read(read, distinct);
    Fence<HardEvent::MTE2_V>();
    if constexpr (kConverts) Cast(Values(), read, RoundMode::CAST_NONE, distinct.Span());
    PipeBarrier<PIPE_V>();
    for (uint32_t row = distinct.rows; row < tile.rows; ++row)
      DataCopy(Values()[row * tile.pitch], Values(), tile.pitch);
    loaded_ = tile;
    return true;
  }

  __aicore__ inline LocalTensor<float> Values() const { return values_.template Get<float>(); }

 private:
  Matrix<T> source_;
  bool has_one_row_;
  TBuf<TPosition::VECCALC> values_, unconverted_;
  Tile loaded_{};
};

enum class Step { kAdd, kMul, kMulAddDst };

// Applies a step to the tile's rows, skipping the padding between them. A `b_pitch` of 0 uses one row of b for all.
template <Step step>
__aicore__ inline void ApplyToRows(const LocalTensor<float>& dst, const LocalTensor<float>& a,
                                   const LocalTensor<float>& b, const Tile& tile, uint32_t b_pitch) {
  const bool is_one_run = tile.width == tile.pitch && b_pitch == tile.pitch;
  const uint32_t runs = is_one_run ? 1 : tile.rows, count = is_one_run ? tile.Span() : tile.width;
  for (uint32_t run = 0; run < runs; ++run) {
    const uint32_t start = run * tile.pitch;
    if constexpr (step == Step::kAdd) Add(dst[start], a[start], b[run * b_pitch], count);
    if constexpr (step == Step::kMul) Mul(dst[start], a[start], b[run * b_pitch], count);
    if constexpr (step == Step::kMulAddDst) MulAddDst(dst[start], a[start], b[run * b_pitch], count);
  }
}

// Applies a step to each row of the tile and its row of the table, after earlier vector work.
template <Step step>
__aicore__ inline void ApplyTable(const LocalTensor<float>& dst, const LocalTensor<float>& a,
                                  const LocalTensor<float>& table, const Tile& tile, const Lookup& lookup) {
  PipeBarrier<PIPE_V>();
  const bool is_row_for_row = lookup.repeats == 1;
  Tile run = tile;
  for (uint32_t row = 0, table_row = 0; row < tile.rows; row += run.rows, ++table_row) {
    if (!is_row_for_row) run.rows = min(row == 0 ? lookup.first_repeats : lookup.repeats, tile.rows - row);
    ApplyToRows<step>(dst[row * tile.pitch], a[row * tile.pitch], table[table_row * tile.pitch], run,
                      is_row_for_row ? tile.pitch : 0);
  }
}

}  // namespace tiles
