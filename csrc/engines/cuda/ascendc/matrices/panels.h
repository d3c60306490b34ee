// Brings the operands of a product into shared memory. The product is cut into tiles, and its depth into slabs.
// A panel is the part of one operand that one tile needs for one slab.
//
// A panel consists of lines, and a line of 16-byte chunks. A line normally runs along the depth. In a transposed panel
// it runs across, since that is how the operand lies in memory. What is past the end of the depth reads as zeros.
#pragma once

#include "convert.h"

namespace ascendc::engine {

inline constexpr uint32_t kChunkBytes = 16, kProductWorkers = ASCENDC_CUDA_MATRIX_WORKERS;

template <uint32_t kTileRows, uint32_t kTileColumns, uint32_t kBytesOfSlab>
struct Tile {
  static constexpr uint32_t kRows = kTileRows, kColumns = kTileColumns, kSlabBytes = kBytesOfSlab;
  static constexpr uint32_t kStageBytes = (kRows + kColumns) * kSlabBytes;
  // The tile's sums take the place of the pipeline, which has at least two stages.
  static constexpr uint32_t kLeastStagingBytes = 4 * kRows * kColumns;
  static_assert(2 * kStageBytes <= kLeastStagingBytes);
};

// A larger tile reads less memory for each product, and needs more staging memory.
using WideTile = Tile<128, 256, 64>;
using LargeTile = Tile<128, 128, 128>;
using SmallTile = Tile<64, 64, 64>;
static_assert(SmallTile::kLeastStagingBytes <= ASCENDC_CUDA_LEAST_STAGING);

// In elements. Each row is permuted in runs of 8, so that a warp's stores reach different banks.
constexpr uint32_t place_of_sum(uint32_t row, uint32_t column, uint32_t columns) {
  return row * columns + (column ^ row % 4 * 8);
}

// A chunk's offset in its panel. Chunks are permuted, so that the same chunk of 8 lines lies in different banks.
constexpr uint32_t place_of_chunk(uint32_t line, uint32_t chunk, uint32_t line_bytes) {
  return line * line_bytes + (chunk ^ (line_bytes >= 128 ? line % 8 : line / 2 % 4)) * kChunkBytes;
}

// The type of a panel's elements.
template <class T>
using Staged = std::conditional_t<lang::kElementBits<T> == 4, int8_t, T>;

// Loads one operand's panels for one tile. The operand's columns are the depth, so it is A, or B transposed.
template <class T, uint32_t kRows, uint32_t kSlabBytes>
class PanelLoader {
 public:
  static constexpr uint32_t kChunk = kChunkBytes / sizeof(T), kSlab = kSlabBytes / sizeof(T);

  ASCENDC_INLINE PanelLoader(const MatrixView<const T>& source, uint32_t first_row, bool may_transpose)
      : is_transposed(may_transpose && source.layout.columns.step != 1 && source.layout.rows.step == 1),
        source_(source),
        first_row_(first_row) {
    const uint32_t line = rank() >> chunk_bits(), chunk = rank() % (1u << chunk_bits());
    const uint32_t first_line = line + (is_transposed ? 0 : first_row);
    const uint32_t first_along = chunk * kChunk + (is_transposed ? first_row : 0);
    const auto repeats_every = [](const Axis& axis, uint32_t count) { return axis.is_even() || axis.group() <= count; };
    is_asynchronous_ = is_packed() && __isGlobal(source.start) && repeats_every(lines(), lines_per_pass()) &&
                       repeats_every(source.layout.columns, kSlab);
    next_ = source.start + lines().offset(first_line) + along().offset(first_along);
    pass_step_ = lines().offset(lines_per_pass()), slab_step_ = source.layout.columns.offset(kSlab);
    place_ = place_of_chunk(line, chunk, kChunkBytes << chunk_bits());
    const uint32_t lines_left = first_line < lines().count ? lines().count - first_line : 0;
    passes_ = is_transposed ? (first_along < along().count ? kPasses : 0)
                            : (lines_left + lines_per_pass() - 1) >> __builtin_ctz(lines_per_pass());
  }

  // How many of the first slabs `load_whole` can load.
  ASCENDC_INLINE uint32_t whole_slabs() const { return is_asynchronous_ ? source_.layout.columns.count / kSlab : 0; }

  // For workers, with the slabs in order. It has no branch, so that it can run between a product's instructions. The
  // rows past the operand's last get leftovers, which reach only sums that are not stored.
  ASCENDC_INLINE void load_whole(bool is_wanted, uint8_t* panel) {
    const uint32_t target = __cvta_generic_to_shared(panel + place_), passes = is_wanted ? passes_ : 0;
#pragma unroll
    for (uint32_t pass = 0; pass < kPasses; ++pass) {
      asm volatile("{ .reg .pred on; setp.lt.u32 on, %2, %3; @on cp.async.cg.shared.global [%0], [%1], 16; }" ::"r"(
                       target + pass * kPassBytes),
                   "l"(next_ + pass * pass_step_), "r"(pass), "r"(passes)
                   : "memory");
    }
    next_ += is_wanted ? slab_step_ : 0;
  }

  // For any other slab, in that order too. Either copy may be complete only after a cp.async.wait_group.
  ASCENDC_INLINE void load(uint32_t slab, uint8_t* panel) {
    if (!is_asynchronous_) return gather(slab, panel);
    const uint32_t target = __cvta_generic_to_shared(panel + place_);
    const uint32_t line = (rank() >> chunk_bits()) + (is_transposed ? slab * kSlab : first_row_);
    const uint32_t first = rank() % (1u << chunk_bits()) * kChunk + (is_transposed ? first_row_ : slab * kSlab);
    const uint32_t left = first < along().count ? along().count - first : 0, line_count = lines().count;
    const uint32_t bytes = (left < kChunk ? left : kChunk) * sizeof(T);
#pragma unroll
    for (uint32_t pass = 0; pass < kPasses; ++pass) {
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target + pass * kPassBytes),
                   "l"(next_ + pass * pass_step_), "r"(line + pass * lines_per_pass() < line_count ? bytes : 0)
                   : "memory");
    }
    next_ += slab_step_;
  }

  const bool is_transposed;

 private:
  // In a pass, each worker moves one chunk.
  static constexpr uint32_t kPassBytes = kProductWorkers * kChunkBytes, kPasses = kRows * kSlabBytes / kPassBytes;

  static constexpr uint32_t log2_of(uint32_t power) { return power == 1 ? 0 : 1 + log2_of(power / 2); }

  ASCENDC_INLINE uint32_t chunk_bits() const {
    constexpr uint32_t kAcross = log2_of(kRows / kChunk), kAlongDepth = log2_of(kSlab / kChunk);
    return is_transposed ? kAcross : kAlongDepth;
  }

  ASCENDC_INLINE uint32_t lines_per_pass() const { return kProductWorkers >> chunk_bits(); }
  ASCENDC_INLINE const Axis& lines() const { return is_transposed ? source_.layout.columns : source_.layout.rows; }
  ASCENDC_INLINE const Axis& along() const { return is_transposed ? source_.layout.rows : source_.layout.columns; }

  ASCENDC_INLINE bool is_packed() const {
    return lang::kElementBits<T> != 4 && has_packed_rows(source_.start, lines(), along(), kChunk);
  }

  // For an operand that is in UB, is misaligned, or has to be transposed or unpacked on the way.
  ASCENDC_INLINE void gather(uint32_t slab, uint8_t* panel) const {
    const Axis run = along();
    const bool has_whole_chunks = is_packed();
    const uint32_t line_count = kPasses * lines_per_pass();
#pragma unroll 1
    for (uint32_t index = rank(); index < kPasses * kProductWorkers; index += kProductWorkers) {
      // Neighbouring threads read neighbouring memory.
      const uint32_t line = run.step == 1 ? index >> chunk_bits() : index & (line_count - 1);
      const uint32_t chunk = run.step == 1 ? index % (1u << chunk_bits()) : index >> __builtin_ctz(line_count);
      const uint32_t own_line = line + (is_transposed ? slab * kSlab : first_row_);
      const uint32_t first = chunk * kChunk + (is_transposed ? first_row_ : slab * kSlab);
      const uint32_t count = own_line < lines().count && first < run.count ? run.count - first : 0;
      const uint64_t start = lines().offset(own_line) + run.offset(first);
      Pack<Staged<T>, kChunk> pack{};
      if (has_whole_chunks && count >= kChunk) {
        pack = load_aligned(reinterpret_cast<const decltype(pack)*>(source_.start + start));
      } else if (count != 0) {
#pragma unroll
        for (uint32_t at = 0; at < kChunk; ++at) {
          if (at < count) pack.lanes[at] = load_element(source_.start, start + run.offset(at));
        }
      }
      *reinterpret_cast<uint4*>(panel + place_of_chunk(line, chunk, kChunkBytes << chunk_bits())) =
          cuda::bit_cast<uint4>(pack);
    }
  }

  const MatrixView<const T>& source_;
  const uint32_t first_row_;
  bool is_asynchronous_;
  // The rest describe this thread's first chunk of the next panel, for an asynchronous copy.
  const T* next_;
  uint64_t pass_step_, slab_step_;
  uint32_t place_;
  uint32_t passes_;  // How many of its chunks in a whole slab are inside the operand.
};

}  // namespace ascendc::engine
