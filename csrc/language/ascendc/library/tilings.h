// The tiling structs of library calls, which the vendor's host code fills in. Most of the vendor's fields describe
// scratch memory, which no engine needs, so these structs hold only the fields that a call or a kernel reads.
#pragma once

#include <stdint.h>

namespace AscendC::tiling {

struct TopkTiling {
  int32_t tmpLocalSize = 0;
};

struct UnPadTiling {
  uint32_t srcHeight = 0, srcWidth = 0;
};

struct SoftMaxTiling {
  uint32_t srcM = 0, srcK = 0, srcSize = 0, outMaxM = 0, outMaxK = 0, outMaxSize = 0;
};

struct TCubeTiling {
  int32_t usedCoreNum = 0, M = 0, N = 0, Ka = 0, Kb = 0;
  int32_t singleCoreM = 0, singleCoreN = 0, singleCoreK = 0, baseM = 0, baseN = 0, baseK = 0;
  int32_t depthA1 = 0, depthB1 = 0, stepM = 0, stepN = 0, stepKa = 0, stepKb = 0, isBias = 0;
};

}  // namespace AscendC::tiling

using AscendC::tiling::SoftMaxTiling;
using AscendC::tiling::TCubeTiling;
using AscendC::tiling::TopkTiling;
using AscendC::tiling::UnPadTiling;
