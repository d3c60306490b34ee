// The tiling structs of library calls, which host code fills in and kernels read. Most of the vendor's fields describe
// scratch memory, which no engine needs, so these structs hold only the fields that a call or a kernel reads.
#pragma once

#include <stdint.h>

// Kernels use a field directly, and host code through its accessors.
#define ASCENDC_TILING_FIELD(type, name)        \
  type name = 0;                                \
  void set_##name(type value) { name = value; } \
  type get_##name() const { return name; }

namespace AscendC {

enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };

namespace tiling {

struct TopkTiling {
  ASCENDC_TILING_FIELD(int32_t, tmpLocalSize)
};

struct UnPadTiling {
  ASCENDC_TILING_FIELD(uint32_t, srcHeight)
  ASCENDC_TILING_FIELD(uint32_t, srcWidth)
};

struct SoftMaxTiling {
  ASCENDC_TILING_FIELD(uint32_t, srcM)
  ASCENDC_TILING_FIELD(uint32_t, srcK)
  ASCENDC_TILING_FIELD(uint32_t, srcSize)
  ASCENDC_TILING_FIELD(uint32_t, outMaxM)
  ASCENDC_TILING_FIELD(uint32_t, outMaxK)
  ASCENDC_TILING_FIELD(uint32_t, outMaxSize)
};

// clang-format off
#define ASCENDC_CUBE_TILING_FIELDS(field)                                                                         \
  field(usedCoreNum) field(M) field(N) field(Ka) field(Kb) field(singleCoreM) field(singleCoreN)                  \
  field(singleCoreK) field(baseM) field(baseN) field(baseK) field(depthA1) field(depthB1) field(stepM)            \
  field(stepN) field(stepKa) field(stepKb) field(isBias) field(transLength) field(iterateOrder) field(dbL0A)      \
  field(dbL0B) field(dbL0C) field(shareMode) field(shareL1Size) field(shareL0CSize) field(shareUbSize)            \
  field(depthAL1CacheUB) field(depthBL1CacheUB) field(batchM) field(batchN) field(singleBatchM)                   \
  field(singleBatchN) field(BatchNum)                                                                             \
  field(ALayoutInfoB) field(ALayoutInfoS) field(ALayoutInfoN) field(ALayoutInfoG) field(ALayoutInfoD)             \
  field(BLayoutInfoB) field(BLayoutInfoS) field(BLayoutInfoN) field(BLayoutInfoG) field(BLayoutInfoD)             \
  field(CLayoutInfoB) field(CLayoutInfoS1) field(CLayoutInfoN) field(CLayoutInfoG) field(CLayoutInfoS2)           \
  field(reserved)
// clang-format on
#define ASCENDC_CUBE_TILING_FIELD(name) ASCENDC_TILING_FIELD(int32_t, name)

// `reserved` makes the size a multiple of 8 bytes, as that of all tiling data is.
struct TCubeTiling {
  ASCENDC_CUBE_TILING_FIELDS(ASCENDC_CUBE_TILING_FIELD)

  // Only host code has these, from op_host/tiling_data.h.
  inline uint64_t GetDataSize() const;
  inline void SaveToBuffer(void* target, uint64_t capacity) const;
};

}  // namespace tiling
}  // namespace AscendC

#undef ASCENDC_CUBE_TILING_FIELD
#undef ASCENDC_TILING_FIELD

using AscendC::tiling::SoftMaxTiling;
using AscendC::tiling::TCubeTiling;
using AscendC::tiling::TopkTiling;
using AscendC::tiling::UnPadTiling;
