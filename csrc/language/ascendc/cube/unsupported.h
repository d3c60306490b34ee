// Forms of the cube unit's calls that no engine runs. Shared headers name them in code for other chips, so they
// compile, and fault if they are reached.
#pragma once

#include <ascendc/core/data_copy.h>
#include "parameters.h"

namespace AscendC {

// Vector kernels call this form too, with the default options.
template <class T = void, class Target, class Source, class = typename Target::PrimType>
ASCENDC_INLINE void DataCopy(const Target& dst, const Source& src, const DataCopyParams& params,
                             const DataCopyEnhancedParams& options, ASCENDC_SITE) {
  if constexpr (std::is_same_v<typename Target::PrimType, std::remove_const_t<typename Source::PrimType>>) {
    if (options.blockMode == BlockMode::BLOCK_MODE_NORMAL && !options.isRelu) return DataCopy(dst, src, params, site);
  }
  ascendc::engine::fault(
      {"DataCopy", site},
      "these DataCopyEnhancedParams belong to another chip. On an A2, results leave L0C by Fixpipe.");
}

template <class T = void, class Target, class Source, class = typename Target::PrimType>
ASCENDC_INLINE void DataCopy(const Target&, const Source&, const Nz2NdParamsFull&, ASCENDC_SITE) {
  ascendc::engine::fault({"DataCopy", site},
                         "Nz2NdParamsFull is not supported. Copy each strip of 16 columns with DataCopyParams.");
}

template <class T, class U>
ASCENDC_INLINE void LoadData(const LocalTensor<T>&, const LocalTensor<T>&, const LoadData3DParamsV2<U>&, ASCENDC_SITE) {
  if (ascendc::lang::skips_cube_call({"LoadData", site})) return;
  ascendc::engine::fault({"LoadData", site},
                         "LoadData3DParamsV2 is not supported. Use LoadData2DParams or LoadDataWithTranspose.");
}

}  // namespace AscendC
