// The sums of one tile, which the workers hold in registers, and the two ways to add a slab's products to them. Both
// add in the order of the depth, so the size of the tile has no effect on a result.
#pragma once

#include "panels.h"

namespace ascendc::engine {

// For sums that have read a slab by the time that `add_slab` returns. warp_groups.h has the other kind.
struct SynchronousSums {
  static constexpr uint32_t kSlabsInFlight = 0;

  static void publish_panels() {}
  static void finish() {}
};

// On tensor cores. The warps form a grid of 2 by 4. A fragment is 16 rows of A or columns of B, 32 bytes deep.
// Floats are rounded to TF32, which is the chip's HF32.
template <class T, class Tile>
class TensorCoreSums : public SynchronousSums {
 public:
  static constexpr bool kTakesTransposed = sizeof(T) == 2;  // ldmatrix transposes only elements of this size.

  // The instructions of `meanwhile` run while the tensor cores are busy.
  template <bool kIsATransposed, bool kIsBTransposed, class Work>
  ASCENDC_INLINE void add_slab(const uint8_t* a, const uint8_t* b, const Work& meanwhile) {
#pragma unroll
    for (uint32_t step = 0; step < Tile::kSlabBytes / 32; ++step) {
      Fragment left[kDown], right[kAcross];
#pragma unroll
      for (uint32_t j = 0; j < kAcross; ++j)
        right[j] = load<kIsBTransposed, Tile::kColumns>(b, first_column() + 16 * j + lane() / 16 * 8,
                                                        2 * step + lane() / 8 % 2);
#pragma unroll
      for (uint32_t i = 0; i < kDown; ++i)
        left[i] =
            load<kIsATransposed, Tile::kRows>(a, first_row() + 16 * i + lane() / 8 % 2 * 8, 2 * step + lane() / 16);
      if (step == 1) meanwhile();
#pragma unroll
      for (uint32_t i = 0; i < kDown; ++i) {
#pragma unroll
        for (uint32_t j = 0; j < 2 * kAcross; ++j) add(sums_[i][j], left[i].lanes, right[j / 2].lanes + j % 2 * 2);
      }
    }
  }

  ASCENDC_INLINE void store(lang::Sum<T>* tile, bool /*is_a_transposed*/, bool /*is_b_transposed*/) const {
#pragma unroll
    for (uint32_t i = 0; i < 2 * kDown; ++i) {
#pragma unroll
      for (uint32_t j = 0; j < 2 * kAcross; ++j) {
        const uint32_t row = first_row() + 8 * i + lane() / 4, column = first_column() + 8 * j + lane() % 4 * 2;
        const lang::Sum<T>* const pair = sums_[i / 2][j] + i % 2 * 2;
        *reinterpret_cast<Pack<lang::Sum<T>, 2>*>(tile + place_of_sum(row, column, Tile::kColumns)) = {pair[0],
                                                                                                       pair[1]};
      }
    }
  }

 private:
  using Fragment = Pack<uint32_t, 4>;
  static constexpr uint32_t kDown = Tile::kRows / 2 / 16, kAcross = Tile::kColumns / 4 / 16;  // A warp's fragments.

  ASCENDC_INLINE static uint32_t first_row() { return rank() / kWarp / 4 % 2 * kDown * 16; }
  ASCENDC_INLINE static uint32_t first_column() { return rank() / kWarp % 4 * kAcross * 16; }

  // Each 8 threads name one quarter of the fragment: 8 rows of the operand, and one chunk of the depth.
  template <bool kIsTransposed, uint32_t kPanelRows>
  ASCENDC_INLINE static Fragment load(const uint8_t* panel, uint32_t row, uint32_t chunk) {
    const uint32_t place = kIsTransposed ? place_of_chunk(8 * chunk + lane() % 8, row / 8, kPanelRows * sizeof(T))
                                         : place_of_chunk(row + lane() % 8, chunk, Tile::kSlabBytes);
    const uint32_t address = static_cast<uint32_t>(__cvta_generic_to_shared(panel)) + place;
    Fragment fragment;
#define ASCENDC_LOAD(form)                                                                                          \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];"                           \
               : "=r"(fragment.lanes[0]), "=r"(fragment.lanes[1]), "=r"(fragment.lanes[2]), "=r"(fragment.lanes[3]) \
               : "r"(address)                                                                                       \
               : "memory")
    if constexpr (kIsTransposed) ASCENDC_LOAD(".trans");
    if constexpr (!kIsTransposed) ASCENDC_LOAD("");
#undef ASCENDC_LOAD
    if constexpr (std::is_same_v<T, float>) {
#pragma unroll
      for (uint32_t& word : fragment.lanes) asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(lang::float_from(word)));
    }
    return fragment;
  }

  ASCENDC_INLINE static void add(lang::Sum<T> (&c)[4], const uint32_t* a, const uint32_t* b) {
#define ASCENDC_MMA(form, sum)                                                                         \
  asm("mma.sync.aligned.m16n8" form " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : sum(c[0]), sum(c[1]), sum(c[2]), sum(c[3])                                                     \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
#define ASCENDC_FLOAT(x) "+f"(x)
#define ASCENDC_INTEGER(x) "+r"(x)
    static_assert(lang::kIsOneOf<T, lang::Half, lang::Bfloat, float, int8_t, uint8_t>);
    if constexpr (std::is_same_v<T, lang::Half>) ASCENDC_MMA("k16.row.col.f32.f16.f16.f32", ASCENDC_FLOAT);
    if constexpr (std::is_same_v<T, lang::Bfloat>) ASCENDC_MMA("k16.row.col.f32.bf16.bf16.f32", ASCENDC_FLOAT);
    if constexpr (std::is_same_v<T, float>) ASCENDC_MMA("k8.row.col.f32.tf32.tf32.f32", ASCENDC_FLOAT);
    if constexpr (std::is_same_v<T, int8_t>) ASCENDC_MMA("k32.row.col.s32.s8.s8.s32", ASCENDC_INTEGER);
    if constexpr (std::is_same_v<T, uint8_t>) ASCENDC_MMA("k32.row.col.s32.u8.u8.s32", ASCENDC_INTEGER);
#undef ASCENDC_INTEGER
#undef ASCENDC_FLOAT
#undef ASCENDC_MMA
  }

  lang::Sum<T> sums_[kDown][2 * kAcross][4] = {};
};

// For floats at full precision, which tensor cores lack. The threads form a grid of 16 by 16.
template <class T, class Tile>
class FloatSums : public SynchronousSums {
 public:
  static constexpr bool kTakesTransposed = true;

  template <bool kIsATransposed, bool kIsBTransposed, class Work>
  ASCENDC_INLINE void add_slab(const uint8_t* a, const uint8_t* b, const Work& meanwhile) {
    meanwhile();
#pragma unroll 1
    for (uint32_t chunk = 0; chunk < Tile::kSlabBytes / kChunkBytes; ++chunk) {
      float left[kEach][4], right[kEach][4];
      load<kIsATransposed>(left, a, rank() / 16, chunk);
      load<kIsBTransposed>(right, b, rank() % 16, chunk);
#pragma unroll
      for (uint32_t p = 0; p < 4; ++p) {
#pragma unroll
        for (uint32_t at = 0; at < kEach * kEach; ++at)
          sums_[at] = native::multiply_add(left[at / kEach][p], right[at % kEach][p], sums_[at]);
      }
    }
  }

  ASCENDC_INLINE void store(float* tile, bool is_a_transposed, bool is_b_transposed) const {
#pragma unroll
    for (uint32_t at = 0; at < kEach * kEach; ++at) {
      const uint32_t row = own_row(rank() / 16, at / kEach, is_a_transposed);
      tile[place_of_sum(row, own_row(rank() % 16, at % kEach, is_b_transposed), Tile::kColumns)] = sums_[at];
    }
  }

 private:
  static_assert(Tile::kRows == Tile::kColumns);
  static constexpr uint32_t kEach = Tile::kRows / 16;

  // A thread takes those rows of an operand that it can read as whole chunks, from other banks than its neighbours.
  static constexpr uint32_t own_row(uint32_t thread, uint32_t index, bool is_transposed) {
    return is_transposed ? index / 4 * 64 + 4 * thread + index % 4 : 16 * index + thread;
  }

  // Reads a depth of 4 from each of this thread's rows.
  template <bool kIsTransposed>
  ASCENDC_INLINE static void load(float (&values)[kEach][4], const uint8_t* panel, uint32_t thread, uint32_t chunk) {
#pragma unroll
    for (uint32_t index = 0; index < kEach; ++index) {
      const uint32_t row = own_row(thread, index, kIsTransposed);
      const uint32_t place = kIsTransposed ? place_of_chunk(4 * chunk + index % 4, row / 4, Tile::kRows * 4)
                                           : place_of_chunk(row, chunk, Tile::kSlabBytes);
      const auto pack = *reinterpret_cast<const Pack<float, 4>*>(panel + place);
#pragma unroll
      for (uint32_t at = 0; at < 4; ++at)
        (kIsTransposed ? values[index / 4 * 4 + at][index % 4] : values[index][at]) = pack.lanes[at];
    }
  }

  float sums_[kEach * kEach] = {};
};

}  // namespace ascendc::engine
