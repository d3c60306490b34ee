// Sums and maxima of rows, handed to the scalar unit.
#pragma once

#include "transfer.h"

namespace tiles {

// A row is reduced in segments of this length, so that its sum has the same bits under every tiling.
constexpr uint32_t kSegment = 4096;
constexpr float kLargestFloat = 3.40282347e38f;

// The length of a tile that holds a whole row if UB can, since a longer row is read twice. Otherwise, whole segments.
__aicore__ inline uint32_t RowTileLength(uint32_t advised_bytes, uint32_t bytes_per_element, uint64_t width) {
  const uint32_t advised = TileLength(advised_bytes, bytes_per_element);
  if (width <= Capacity(bytes_per_element)) return max(advised, AlignUp(width, kLengthUnit));
  return max(advised / kSegment, 1) * kSegment;
}

__aicore__ inline float AsFloat(uint64_t count) { return static_cast<float>(static_cast<int64_t>(count)); }

// A compensated sum. It keeps what each addition rounds away, so that the error does not grow with the row.
class RunningSum {
 public:
  __aicore__ inline void Include(float term) {
    const float sum = sum_ + term, term_kept = sum - sum_;
    lost_ += (sum_ - (sum - term_kept)) + (term - term_kept);
    sum_ = sum;
  }

  __aicore__ inline void Scale(float factor) {
    sum_ *= factor;
    lost_ *= factor;
  }

  // An infinite sum leaves NaN as its lost part.
  __aicore__ inline float Value() const { return lost_ == lost_ ? sum_ + lost_ : sum_; }

 private:
  float sum_ = 0, lost_ = 0;
};

// A maximum that ignores NaN, and is never below the lowest finite float.
class RunningMax {
 public:
  __aicore__ inline void Include(float term) { largest_ = term > largest_ ? term : largest_; }
  __aicore__ inline float Value() const { return largest_; }

 private:
  float largest_ = -kLargestFloat;
};

template <class Running>
class RowReducer {
  static constexpr uint32_t kResultPitch = ONE_BLK_SIZE / sizeof(float), kWorkBytes = 512;

 public:
  // Rows with several segments are long, so no tile has more segments than kMaxRows.
  __aicore__ inline explicit RowReducer(TPipe& pipe) {
    TBuf<TPosition::VECCALC> results, work;
    pipe.InitBuffer(results, kMaxRows * ONE_BLK_SIZE);
    pipe.InitBuffer(work, kWorkBytes);
    results_ = results.Get<float>();
    work_ = work.Get<float>();
  }

  // A tile that does not start its row continues the one before.
  __aicore__ inline void Reduce(const LocalTensor<float>& values, const Tile& tile) {
    if (tile.column == 0) {
      earlier_ = {};
    } else {
      AddTo(earlier_, 0);
    }
    segments_per_row_ = DivCeil(tile.width, kSegment);
    Fence<HardEvent::S_V>();
    PipeBarrier<PIPE_V>();
    for (uint32_t row = 0, result = 0; row < tile.rows; ++row) {
      for (uint32_t column = 0; column < tile.width; column += kSegment, result += kResultPitch) {
        const uint32_t count = min(kSegment, tile.width - column);
        if constexpr (IsSameType<Running, RunningSum>::value) {
          ReduceSum(results_[result], values[row * tile.pitch + column], work_, count);
        } else {
          ReduceMax(results_[result], values[row * tile.pitch + column], work_, count);
        }
        PipeBarrier<PIPE_V>();
      }
    }
    Fence<HardEvent::V_S>();
  }

  __aicore__ inline float Of(uint32_t row) const {
    Running running = earlier_;
    AddTo(running, row);
    return running.Value();
  }

  // Scales the sum so far of a long row.
  __aicore__ inline void Scale(float factor) {
    AddTo(earlier_, 0);
    segments_per_row_ = 0;
    earlier_.Scale(factor);
  }

 private:
  __aicore__ inline void AddTo(Running& running, uint32_t row) const {
    for (uint32_t segment = 0; segment < segments_per_row_; ++segment) {
      running.Include(results_.GetValue((row * segments_per_row_ + segment) * kResultPitch));
    }
  }

  LocalTensor<float> results_, work_;
  Running earlier_;
  uint32_t segments_per_row_ = 0;
};

using RowSums = RowReducer<RunningSum>;
using RowMaxima = RowReducer<RunningMax>;

// One load of a tile, and the stages of the work to do on it.
struct Visit {
  __aicore__ inline bool Includes(uint32_t stage) const { return first_stage <= stage && stage <= last_stage; }

  Tile tile;
  uint32_t first_stage, last_stage;
};

// Runs a kernel whose work has stages, each of which needs the previous stage's result for the whole row. If a tile
// holds whole rows, one visit does every stage. A longer row is loaded again for each stage.
template <class Kernel, class T>
__aicore__ inline void VisitRows(Kernel& kernel, const Grid<T>& grid) {
  const bool is_whole = grid.HoldsWholeRows();
  const uint32_t stages_per_visit = is_whole ? Kernel::kStages : 1;
  const uint64_t parts = grid.TilesPerRow();
  const Share share(grid.Count() / parts);
  for (uint64_t index = share.begin; index < share.end; ++index) {
    for (uint32_t stage = 0; stage < Kernel::kStages; stage += stages_per_visit) {
      for (uint64_t part = 0; part < parts; ++part) {
        const Tile tile = is_whole ? grid.At(index) : grid.PartOfRow(index, part);
        kernel.Process({tile, stage, stage + stages_per_visit - 1});
      }
    }
  }
}

}  // namespace tiles
