// Cuts a matrix into tiles that fit in UB, and divides the tiles among the blocks.
#pragma once

#include "kernel_operator.h"

namespace tiles {

using namespace AscendC;

constexpr uint32_t kMaxRows = 64;
// Tile lengths are multiples of this, so that a tile of 16-bit elements is also whole 32-byte blocks.
constexpr uint32_t kLengthUnit = 16;
// UB that is set aside for the buffers whose size does not depend on the tile's.
constexpr uint32_t kSmallBufferBytes = 8 * 1024;
// A kernel that calls the maths library leaves this much unallocated, as the library's scratch space.
constexpr uint32_t kMathBytesPerElement = 6 * sizeof(float);

// The longest tile for a kernel whose buffers total `bytes_per_element`. The top of UB is reserved for the library.
__aicore__ inline uint32_t Capacity(uint32_t bytes_per_element) {
  return (TOTAL_VEC_LOCAL_SIZE - kSmallBufferBytes) / bytes_per_element / kLengthUnit * kLengthUnit;
}

__aicore__ inline uint32_t TileLength(uint32_t advised_bytes, uint32_t bytes_per_element) {
  return min(AlignUp(advised_bytes / sizeof(float), kLengthUnit), Capacity(bytes_per_element));
}

// A rectangle of a matrix. In UB its rows start on 32-byte boundaries, `pitch` elements apart.
struct Tile {
  __aicore__ inline uint32_t Span() const { return (rows - 1) * pitch + width; }

  uint64_t row, column;
  uint32_t rows, width, pitch;
};

// This block's contiguous share of `total` items.
struct Share {
  __aicore__ inline explicit Share(uint64_t total) {
    const uint64_t each = DivCeil(total, GetBlockNum());
    begin = min(total, each * GetBlockIdx());
    end = min(total, begin + each);
  }

  uint64_t begin, end;
};

// The tiles of a matrix of T, in memory order. Short rows share a tile, even empty ones, and a long row takes several.
template <class T>
class Grid {
 public:
  // No tile crosses a multiple of `band` rows, which divides `rows`.
  __aicore__ inline Grid(uint64_t rows, uint64_t width, uint32_t tile_length, uint64_t band)
      : rows_(rows),
        band_(band),
        pitch_(AlignUp(min(max(width, 1), tile_length), ONE_BLK_SIZE / sizeof(T))),
        rows_per_tile_(min(tile_length / pitch_, kMaxRows)),
        tiles_per_row_(max(DivCeil(width, pitch_), 1)),
        tiles_per_band_(DivCeil(band, rows_per_tile_) * tiles_per_row_),
        last_rows_(band - (DivCeil(band, rows_per_tile_) - 1) * rows_per_tile_),
        last_width_(width - (tiles_per_row_ - 1) * pitch_) {}

  __aicore__ inline Grid(uint64_t rows, uint64_t width, uint32_t tile_length) : Grid(rows, width, tile_length, rows) {}

  __aicore__ inline uint64_t Count() const { return band_ == 0 ? 0 : rows_ / band_ * tiles_per_band_; }
  __aicore__ inline uint64_t TilesPerRow() const { return tiles_per_row_; }
  __aicore__ inline uint32_t RowsPerTile() const { return rows_per_tile_; }
  __aicore__ inline uint32_t Pitch() const { return pitch_; }
  __aicore__ inline bool HoldsWholeRows() const { return tiles_per_row_ == 1; }

  __aicore__ inline Tile At(uint64_t index) const {
    if (!HoldsWholeRows()) return PartOfRow(index / tiles_per_row_, index % tiles_per_row_);
    const uint64_t in_band = index % tiles_per_band_;
    const uint32_t rows = in_band + 1 == tiles_per_band_ ? last_rows_ : rows_per_tile_;
    return {index / tiles_per_band_ * band_ + in_band * rows_per_tile_, 0, rows, last_width_, pitch_};
  }

  __aicore__ inline Tile PartOfRow(uint64_t row, uint64_t part) const {
    return {row, part * pitch_, 1, part + 1 == tiles_per_row_ ? last_width_ : pitch_, pitch_};
  }

 private:
  uint64_t rows_, band_;
  uint32_t pitch_, rows_per_tile_;
  uint64_t tiles_per_row_, tiles_per_band_;
  // The rows of a band's last tile, and the width of a row's last tile. They are computed once so that, where they
  // equal the full size, a compiler that knows the sizes sees a single tile shape.
  uint32_t last_rows_, last_width_;
};

}  // namespace tiles
