// The host's half of the library calls: their tilings, and the scratch memory that they ask for.
//
// No engine uses scratch memory. The sizes are estimates of the vendor's, so that a kernel's UB is about as full.
#pragma once

#include <ascendc/tilings.h>
#include <tiling/platform/platform_ascendc.h>

#include "types.h"

namespace ascendc {
namespace op_host {

inline uint32_t in_blocks(int64_t bytes) { return static_cast<uint32_t>((bytes + 31) / 32 * 32); }

// Gives the rows and the columns of a shape whose last dimension is reduced.
inline void as_matrix(const ge::Shape& shape, uint32_t& rows, uint32_t& columns) {
  columns = static_cast<uint32_t>(shape.GetDim(shape.GetDimNum() - 1));
  rows = columns == 0 ? 0 : static_cast<uint32_t>(shape.GetShapeSize() / columns);
}

}  // namespace op_host
}  // namespace ascendc

namespace AscendC {

inline uint32_t GetSortTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t count, uint32_t /*element_bytes*/) {
  return ascendc::op_host::in_blocks(8 * int64_t{count});  // A value and its index.
}

inline uint32_t GetConcatTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t, uint32_t) { return 0; }

inline void GetUnPadMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, const ge::Shape&, uint32_t, uint32_t& most,
                                  uint32_t& least) {
  most = least = 0;
}

inline void UnPadTilingFunc(const ge::Shape& shape, uint32_t /*scratch_bytes*/, uint32_t, UnPadTiling& tiling) {
  ascendc::op_host::as_matrix(shape, tiling.srcHeight, tiling.srcWidth);
}

// The options are the same as the kernel's, and do not change the estimate.
template <class... Options>
uint32_t GetSoftMaxMinTmpSize(const ge::Shape& shape, Options...) {
  return ascendc::op_host::in_blocks(sizeof(float) * shape.GetDim(shape.GetDimNum() - 1));
}

template <class... Options>
uint32_t GetSoftMaxMaxTmpSize(const ge::Shape& shape, Options...) {
  return ascendc::op_host::in_blocks(sizeof(float) * shape.GetShapeSize());
}

inline void SoftMaxTilingFunc(const ge::Shape& shape, uint32_t element_bytes, uint32_t /*scratch_bytes*/,
                              SoftMaxTiling& tiling) {
  ascendc::op_host::as_matrix(shape, tiling.srcM, tiling.srcK);
  tiling.srcSize = tiling.srcM * tiling.srcK;
  tiling.outMaxM = tiling.srcM;
  tiling.outMaxK = 32 / element_bytes;
  tiling.outMaxSize = tiling.outMaxM * tiling.outMaxK;
}

template <class... Options>
void SoftMaxFlashV2TilingFunc(const ge::Shape& shape, uint32_t /*element_bytes*/, uint32_t maximum_bytes,
                              uint32_t scratch_bytes, SoftMaxTiling& tiling, Options...) {
  SoftMaxTilingFunc(shape, maximum_bytes, scratch_bytes, tiling);
}

inline bool GetTopKMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, int32_t inner, int32_t /*outer*/, bool, bool,
                                 TopKMode, bool, uint32_t, uint32_t& most, uint32_t& least) {
  most = least = ascendc::op_host::in_blocks(16 * int64_t{inner});  // Two buffers of values and their indices.
  return true;
}

inline bool TopKTilingFunc(const platform_ascendc::PlatformAscendC&, int32_t inner, int32_t /*outer*/, int32_t /*k*/,
                           uint32_t element_bytes, bool, TopKMode, bool, TopkTiling& tiling) {
  tiling.tmpLocalSize = ascendc::op_host::in_blocks(16 * int64_t{inner}) / element_bytes;
  return true;
}

template <class... Shapes>
uint32_t GetSelectWithBytesMaskMinTmpSize(const ge::Shape&, const Shapes&...) {
  return 1024;
}

}  // namespace AscendC
