// The matrix product. A core's workers compute one tile at a time, in the shared memory that follows UB. That "staging"
// memory holds a pipeline of panels, and then the tile's sums on their way to the target.
#pragma once

#include "sums.h"
#include "warp_groups.h"

namespace ascendc::engine {

// Outside the kernel's own function, ptxas waits for each of a warp group's instructions before the next. But inlining
// several products makes a build slow, and makes it spill registers. So this is for a kernel that has just one.
inline constexpr bool kInlinesProducts = ASCENDC_CUDA_INLINES_PRODUCTS;

// A, and B transposed. They are in shared memory, to leave the registers to the sums.
template <class T>
ASCENDC_INLINE MatrixView<const T>* factors() {
  static __shared__ MatrixView<const T> both[2];
  return both;
}

ASCENDC_INLINE uint32_t staging_offset() {
  const uint32_t start = __cvta_generic_to_shared(ub());
  return lang::round_up(start + ub_bytes() + ASCENDC_CUDA_UB_SLACK, ASCENDC_CUDA_STAGING_ALIGNMENT) - start;
}

ASCENDC_INLINE uint32_t staging_bytes() { return dynamic_shared_bytes() - staging_offset(); }

// Waits until at most `pending` of this thread's groups of copies are unfinished. The instruction takes a constant.
ASCENDC_INLINE void await_copies_but(uint32_t pending) {
  if (pending == 2) {
    asm volatile("cp.async.wait_group 2;" ::: "memory");
  } else if (pending == 0) {
    asm volatile("cp.async.wait_group 0;" ::: "memory");
  } else if (pending >= 6) {
    asm volatile("cp.async.wait_group 6;" ::: "memory");
  } else {
    asm volatile("cp.async.wait_group 1;" ::: "memory");
  }
}

// For workers. Leaves the sums of the tile that starts at this row and column in the staging memory.
template <class T, class Tile, template <class, class> class SumsOf>
ASCENDC_INLINE void multiply_tile_inline(uint32_t row, uint32_t column) {
  using Sums = SumsOf<Staged<T>, Tile>;
  constexpr uint32_t kMostStages = 8, kBytesOfA = Tile::kRows * Tile::kSlabBytes;
  constexpr bool kMayTranspose = Sums::kTakesTransposed;
  uint8_t* const staging = ub() + staging_offset();
  const uint32_t fitting = (Sums::kSlabsInFlight != 0 ? Tile::kLeastStagingBytes : staging_bytes()) / Tile::kStageBytes;
  // The loads are `lead` slabs ahead of the sums.
  const uint32_t stages = fitting < kMostStages ? fitting : kMostStages, lead = stages - 1 - Sums::kSlabsInFlight;
  PanelLoader<T, Tile::kRows, Tile::kSlabBytes> a(factors<T>()[0], row, kMayTranspose);
  PanelLoader<T, Tile::kColumns, Tile::kSlabBytes> b(factors<T>()[1], column, kMayTranspose);
  const uint32_t slabs = (factors<T>()[0].layout.columns.count + a.kSlab - 1) / a.kSlab;
  const uint32_t whole_slabs = a.whole_slabs() < b.whole_slabs() ? a.whole_slabs() : b.whole_slabs();
  Sums sums;
#pragma unroll 1
  for (uint32_t slab = 0, to_fill = 0, to_read = stages - lead; slab < slabs + lead; ++slab) {
    const bool is_primed = slab >= lead, is_whole = slab < whole_slabs;
    uint8_t* const filled = staging + to_fill * Tile::kStageBytes;
    const uint8_t *const left = staging + to_read * Tile::kStageBytes, *const right = left + kBytesOfA;
    to_fill = to_fill + 1 == stages ? 0 : to_fill + 1, to_read = to_read + 1 == stages ? 0 : to_read + 1;
    const auto load_whole = [&]() __attribute__((always_inline)) {
      a.load_whole(is_whole, filled), b.load_whole(is_whole, filled + kBytesOfA);
      asm volatile("cp.async.commit_group;" ::: "memory");
    };
    if (is_primed) await_copies_but(lead - 1), Sums::publish_panels(), sync_workers();
    if (__builtin_expect(!is_whole && slab < slabs, 0)) a.load(slab, filled), b.load(slab, filled + kBytesOfA);
    if (!is_primed) {
      load_whole();
    } else if (!a.is_transposed && !b.is_transposed) {
      sums.template add_slab<false, false>(left, right, load_whole);
    } else if constexpr (kMayTranspose) {
      !a.is_transposed   ? sums.template add_slab<false, true>(left, right, load_whole)
      : !b.is_transposed ? sums.template add_slab<true, false>(left, right, load_whole)
                         : sums.template add_slab<true, true>(left, right, load_whole);
    }
  }
  sums.finish();
  sync_workers();
  sums.store(reinterpret_cast<lang::Sum<T>*>(staging), a.is_transposed, b.is_transposed);
  sync_workers();
}

template <class T, class Tile, template <class, class> class Sums>
__attribute__((noinline)) void multiply_tile(uint32_t row, uint32_t column) {
  multiply_tile_inline<T, Tile, Sums>(row, column);
}

// For workers. `tile` is the part of the product whose sums are in the staging memory, from column `left` on.
template <class Sum, class D, class Element>
__attribute__((noinline)) void store_tile(MatrixView<D> tile, uint32_t left, uint32_t pitch, Element element,
                                          Update update) {
  const Sum* const sums = reinterpret_cast<const Sum*>(ub() + staging_offset());
  update_matrix<4>(tile, update, /*may_pack=*/true, [&](auto lanes, uint32_t row, uint32_t column) {
    const auto pack = *reinterpret_cast<const Pack<Sum, lanes.value>*>(sums + place_of_sum(row, column, pitch));
    Pack<lang::Wide<D>, lanes.value> results;
#pragma unroll
    for (uint32_t at = 0; at < lanes; ++at) results.lanes[at] = widened(element(pack.lanes[at], left + column + at));
    return results;
  });
}

template <class T>
inline constexpr bool kHasWideTile = kHasWarpGroups && lang::kIsOneOf<T, lang::Half, lang::Bfloat, int8_t>;

// The columns of the largest tile that fits in the staging memory, and that the product would mostly fill. A wide one
// is for `factors` that need no transposing.
template <class T>
ASCENDC_INLINE uint32_t tile_columns_for(const MatrixLayout& a, const MatrixLayout& b) {
  const uint32_t columns = b.rows.count;
  if (a.rows.count <= SmallTile::kRows || columns <= SmallTile::kColumns ||
      staging_bytes() < LargeTile::kLeastStagingBytes)
    return SmallTile::kColumns;
  const bool is_wide = kHasWideTile<T> && a.columns.step == 1 && b.columns.step == 1 && columns > LargeTile::kColumns &&
                       staging_bytes() >= WideTile::kLeastStagingBytes;
  return is_wide ? WideTile::kColumns : LargeTile::kColumns;
}

template <class T, template <class, class> class Sums>
ASCENDC_INLINE void multiply_tile_of(uint32_t tile_columns, uint32_t row, uint32_t column) {
  if constexpr (kHasWideTile<T>) {
    if (tile_columns == WideTile::kColumns) {
      if constexpr (kInlinesProducts) return multiply_tile_inline<T, WideTile, WarpGroupSums>(row, column);
      if constexpr (!kInlinesProducts) return multiply_tile<T, WideTile, WarpGroupSums>(row, column);
    }
  }
  if (tile_columns == LargeTile::kColumns) return multiply_tile<T, LargeTile, Sums>(row, column);
  multiply_tile<T, SmallTile, Sums>(row, column);
}

// The rows or columns that the tile at `start` has. ptxas 13.0 turns min(total - start, size) into
// min(start - total, size) when it finds that every caller passes one `total`, so this takes the minimum first.
ASCENDC_INLINE uint32_t tile_extent(uint32_t start, uint32_t size, uint32_t total) {
  return (start + size < total ? start + size : total) - start;
}

// For workers, once `factors` is set.
template <class T, class D, class Element>
ASCENDC_INLINE void multiply_factors_inline(const MatrixView<D>& c, const Element& element, Update update,
                                            bool is_hf32) {
  const uint32_t rows = c.layout.rows.count, columns = c.layout.columns.count;
  const uint32_t width = tile_columns_for<T>(factors<T>()[0].layout, factors<T>()[1].layout);
  const uint32_t height = width == SmallTile::kColumns ? SmallTile::kRows : LargeTile::kRows;
#pragma unroll 1
  for (uint32_t top = 0; top < rows; top += height) {
#pragma unroll 1
    for (uint32_t left = 0; left < columns; left += width) {
      if (!std::is_same_v<T, float> || is_hf32) {
        multiply_tile_of<T, TensorCoreSums>(width, top, left);
      } else if constexpr (std::is_same_v<T, float>) {
        multiply_tile_of<T, FloatSums>(width, top, left);
      }
      // Groups and tiles are powers of two in size, so an offset within the tile adds to that of the tile.
      MatrixView<D> tile{c.start + c.layout.offset(top, left), c.layout};
      tile.layout.rows.count = tile_extent(top, height, rows);
      tile.layout.columns.count = tile_extent(left, width, columns);
      store_tile<lang::Sum<T>>(tile, left, width, element, update);
      sync_workers();
    }
  }
}

template <class T, class D, class Element>
__attribute__((noinline)) void multiply_factors(MatrixView<D> c, Element element, Update update, bool is_hf32) {
  multiply_factors_inline<T>(c, element, update, is_hf32);
}

template <class D, class T, class Element>
ASCENDC_INLINE void multiply(MatrixView<D> c, MatrixView<const T> a, MatrixView<const T> b, Element element,
                             Store store, bool is_hf32) {
  if constexpr (kMode == Mode::kEffectAnalysis) ASCENDC_ANNOTATE("multiplies");
  annotate_cube_work();
  const Update update = update_for(store);
  run_on_workers([=] {
    if (rank() == 0) factors<T>()[0] = a, factors<T>()[1] = b.transposed();
    sync_workers();
    if constexpr (kInlinesProducts) multiply_factors_inline<T>(c, element, update, is_hf32);
    if constexpr (!kInlinesProducts) multiply_factors<T>(c, element, update, is_hf32);
  });
  sync_scalar_code();  // The scalar code may read a target in GM back through a pointer.
}

}  // namespace ascendc::engine
