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

struct TCubeTiling {
  ASCENDC_TILING_FIELD(int32_t, usedCoreNum)
  ASCENDC_TILING_FIELD(int32_t, M)
  ASCENDC_TILING_FIELD(int32_t, N)
  ASCENDC_TILING_FIELD(int32_t, Ka)
  ASCENDC_TILING_FIELD(int32_t, Kb)
  ASCENDC_TILING_FIELD(int32_t, singleCoreM)
  ASCENDC_TILING_FIELD(int32_t, singleCoreN)
  ASCENDC_TILING_FIELD(int32_t, singleCoreK)
  ASCENDC_TILING_FIELD(int32_t, baseM)
  ASCENDC_TILING_FIELD(int32_t, baseN)
  ASCENDC_TILING_FIELD(int32_t, baseK)
  ASCENDC_TILING_FIELD(int32_t, depthA1)
  ASCENDC_TILING_FIELD(int32_t, depthB1)
  ASCENDC_TILING_FIELD(int32_t, stepM)
  ASCENDC_TILING_FIELD(int32_t, stepN)
  ASCENDC_TILING_FIELD(int32_t, stepKa)
  ASCENDC_TILING_FIELD(int32_t, stepKb)
  ASCENDC_TILING_FIELD(int32_t, isBias)
  ASCENDC_TILING_FIELD(int32_t, transLength)
  ASCENDC_TILING_FIELD(int32_t, iterateOrder)
  ASCENDC_TILING_FIELD(int32_t, dbL0A)
  ASCENDC_TILING_FIELD(int32_t, dbL0B)
  ASCENDC_TILING_FIELD(int32_t, dbL0C)
  ASCENDC_TILING_FIELD(int32_t, shareMode)
  ASCENDC_TILING_FIELD(int32_t, shareL1Size)
  ASCENDC_TILING_FIELD(int32_t, shareL0CSize)
  ASCENDC_TILING_FIELD(int32_t, shareUbSize)
};

}  // namespace tiling
}  // namespace AscendC

#undef ASCENDC_TILING_FIELD

using AscendC::tiling::SoftMaxTiling;
using AscendC::tiling::TCubeTiling;
using AscendC::tiling::TopkTiling;
using AscendC::tiling::UnPadTiling;
