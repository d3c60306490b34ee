// The sums of a wide tile, on Hopper's asynchronous tensor core instructions. A warp group is four warps. Each of the
// two takes 64 rows, and reads the panels straight from shared memory, in which they are permuted as it expects.
#pragma once

#include "panels.h"

namespace ascendc::engine {

// A group starts on a multiple of four warps, which the workers beside a scalar thread do not.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
inline constexpr bool kHasWarpGroups = kMode == Mode::kLockstep;
#else
inline constexpr bool kHasWarpGroups = false;
#endif

template <class T, class Tile>
class WarpGroupSums {
 public:
  static constexpr bool kTakesTransposed = false;
  static constexpr uint32_t kSlabsInFlight = 1;

  // The tensor cores see a thread's writes to shared memory only after this.
  ASCENDC_INLINE static void publish_panels() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

  template <bool, bool, class Work>
  ASCENDC_INLINE void add_slab(const uint8_t* a, const uint8_t* b, const Work& meanwhile) {
    const uint64_t left = descriptor(a + rank() / (4 * kWarp) * 64 * Tile::kSlabBytes), right = descriptor(b);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (uint32_t chunk = 0; chunk < Tile::kSlabBytes / kChunkBytes; chunk += 2) add(left + chunk, right + chunk);
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    meanwhile();
    asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
  }

  ASCENDC_INLINE void finish() {
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
#pragma unroll
    for (uint32_t& sum : sums_) asm volatile("" : "+r"(sum)::"memory");  // Keeps reads of the sums after the wait.
  }

  ASCENDC_INLINE void store(lang::Sum<T>* tile, bool /*is_a_transposed*/, bool /*is_b_transposed*/) const {
#pragma unroll
    for (uint32_t at = 0; at < kSums; at += 2) {
      const uint32_t row = rank() / kWarp * 16 + at % 4 * 4 + lane() / 4, column = at / 4 * 8 + lane() % 4 * 2;
      *reinterpret_cast<Pack<uint32_t, 2>*>(tile + place_of_sum(row, column, Tile::kColumns)) = {sums_[at],
                                                                                                 sums_[at + 1]};
    }
  }

 private:
  static_assert(Tile::kRows == 128 && Tile::kColumns == 256 && Tile::kSlabBytes == 64);
  static constexpr uint32_t kSums = 128;

  // A panel's address and the distance between its groups of 8 lines, both in chunks, and the length of its lines.
  ASCENDC_INLINE static uint64_t descriptor(const uint8_t* panel) {
    constexpr uint64_t kGroupChunks = 8 * Tile::kSlabBytes / kChunkBytes, kLinesOf64Bytes = 2;
    const uint32_t address = __cvta_generic_to_shared(panel);
    return kLinesOf64Bytes << 62 | kGroupChunks << 32 | 1 << 16 | address % (1 << 18) / kChunkBytes;
  }

  ASCENDC_INLINE void add(uint64_t a, uint64_t b) {
#define ASCENDC_NAMES_OF_SUMS                                                                    \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "                       \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "             \
  "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "             \
  "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, "             \
  "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, "             \
  "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, "             \
  "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, " \
  "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define ASCENDC_4(at) "+r"(sums_[at]), "+r"(sums_[at + 1]), "+r"(sums_[at + 2]), "+r"(sums_[at + 3])
#define ASCENDC_16(at) ASCENDC_4(at), ASCENDC_4(at + 4), ASCENDC_4(at + 8), ASCENDC_4(at + 12)
#define ASCENDC_64(at) ASCENDC_16(at), ASCENDC_16(at + 16), ASCENDC_16(at + 32), ASCENDC_16(at + 48)
#define ASCENDC_MMA(form, options)                                                                                   \
  asm volatile("wgmma.mma_async.sync.aligned.m64n256" form " {" ASCENDC_NAMES_OF_SUMS "}, %128, %129, 1" options ";" \
               : ASCENDC_64(0), ASCENDC_64(64)                                                                       \
               : "l"(a), "l"(b))
    // The options neither negate nor transpose an operand.
    if constexpr (std::is_same_v<T, lang::Half>) ASCENDC_MMA("k16.f32.f16.f16", ", 1, 1, 0, 0");
    if constexpr (std::is_same_v<T, lang::Bfloat>) ASCENDC_MMA("k16.f32.bf16.bf16", ", 1, 1, 0, 0");
    if constexpr (std::is_same_v<T, int8_t>) ASCENDC_MMA("k32.s32.s8.s8", "");
#undef ASCENDC_MMA
#undef ASCENDC_64
#undef ASCENDC_16
#undef ASCENDC_4
#undef ASCENDC_NAMES_OF_SUMS
  }

  uint32_t sums_[kSums] = {};  // The bits of floats or of integers.
};

}  // namespace ascendc::engine
