#pragma once

#include "register/tilingdata_base.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(LeakyClipTilingData)
TILING_DATA_FIELD_DEF(int64_t, length);
TILING_DATA_FIELD_DEF(uint32_t, tile_length);
TILING_DATA_FIELD_DEF(float, slope);
TILING_DATA_FIELD_DEF(float, ceiling);
END_TILING_DATA_DEF;

REGISTER_TILING_DATA_CLASS(LeakyClip, LeakyClipTilingData)

}  // namespace optiling
