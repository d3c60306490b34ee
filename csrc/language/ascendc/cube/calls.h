// The cube unit's calls. Vector kernels often share headers with cube code, so these are declared, and only using one
// is an error.
#pragma once

#include <ascendc/core/data_copy.h>
#include <ascendc/tilings.h>
#include "parameters.h"
#include "primitives.h"
#include "refusal.h"

// `generics` declares the template parameters, of which one is T. The remaining arguments are the call's parameters.
#define ASCENDC_CUBE_CALL(name, generics, ...) \
  template <ASCENDC_LIST generics>             \
  ASCENDC_INLINE void name(__VA_ARGS__) {      \
    ASCENDC_NEEDS_CUBE(name, T);               \
  }

// A form of DataCopy that belongs to the cube unit. The error names its parameter struct.
#define ASCENDC_CUBE_COPY(Params)                                                          \
  template <class T = void, class Target, class Source, class = typename Target::PrimType> \
  ASCENDC_INLINE void DataCopy(const Target&, const Source&, const Params&) {              \
    ASCENDC_NEEDS_CUBE(Params, Target);                                                    \
  }

#define ASCENDC_RAW_CUBE_CALL(name) \
  ASCENDC_CUBE_CALL(name, (class T, class Source, class... Rest), T*, Source*, Rest...)
#define ASCENDC_CUBE_SETTING(name) ASCENDC_CUBE_CALL(name, (class T, class... None), T, None...)

namespace AscendC {

// Vector kernels call this form too, with the default options.
template <class T = void, class Target, class Source, class = typename Target::PrimType>
ASCENDC_INLINE void DataCopy(const Target& dst, const Source& src, const DataCopyParams& params,
                             const DataCopyEnhancedParams& options, ASCENDC_SITE) {
  if (options.blockMode != BlockMode::BLOCK_MODE_NORMAL || options.isRelu) {
    ascendc::engine::fault({"DataCopy", site},
                           "these DataCopyEnhancedParams need the cube unit, which this SDK does not support. Leave "
                           "them at their defaults.");
  }
  DataCopy(dst, src, params, site);
}

// clang-format off
ASCENDC_CUBE_COPY(Nd2NzParams)
ASCENDC_CUBE_COPY(Nz2NdParamsFull)

ASCENDC_CUBE_CALL(InitConstValue, (class T), const LocalTensor<T>&, const InitConstValueParams<T>&)
ASCENDC_CUBE_CALL(LoadData, (class T, class Source), const LocalTensor<T>&, const Source&, const LoadData2dParams&)
ASCENDC_CUBE_CALL(LoadData, (class T, class U), const LocalTensor<T>&, const LocalTensor<T>&, const LoadData3DParamsV2<U>&)
ASCENDC_CUBE_CALL(LoadDataWithTranspose, (class T), const LocalTensor<T>&, const LocalTensor<T>&, const LoadData2dTransposeParams&)
ASCENDC_CUBE_CALL(Mmad, (class T, class A, class B), const LocalTensor<T>&, const LocalTensor<A>&, const LocalTensor<B>&, const MmadParams&)
ASCENDC_CUBE_CALL(Mmad, (class T, class A, class B, class Bias), const LocalTensor<T>&, const LocalTensor<A>&, const LocalTensor<B>&, const LocalTensor<Bias>&, const MmadParams&)
ASCENDC_CUBE_CALL(Fixpipe, (class T, class U, const FixpipeConfig& config = CFG_ROW_MAJOR, template <class> class Target), const Target<T>&, const LocalTensor<U>&, const FixpipeParamsV220&)
ASCENDC_CUBE_CALL(Fixpipe, (class T, class U, template <class> class Target, class V), const Target<T>&, const LocalTensor<U>&, const FixpipeParams<V>&)
ASCENDC_CUBE_SETTING(SetHF32Mode)
// clang-format on

}  // namespace AscendC

namespace ascendc::cube::global {

// clang-format off
ASCENDC_CUBE_CALL(mad, (class T, class A, class B, class... Rest), T*, A*, B*, uint16_t, uint16_t, uint16_t, Rest...)
ASCENDC_RAW_CUBE_CALL(copy_gm_to_cbuf)
ASCENDC_RAW_CUBE_CALL(copy_gm_to_cbuf_multi_nd2nz_b8)
ASCENDC_RAW_CUBE_CALL(copy_gm_to_cbuf_multi_nd2nz_b16)
ASCENDC_RAW_CUBE_CALL(copy_gm_to_cbuf_multi_nd2nz_b32s)
ASCENDC_RAW_CUBE_CALL(load_cbuf_to_ca)
ASCENDC_RAW_CUBE_CALL(load_cbuf_to_cb)
ASCENDC_RAW_CUBE_CALL(load_cbuf_to_ca_transpose)
ASCENDC_RAW_CUBE_CALL(load_cbuf_to_cb_transpose)
ASCENDC_RAW_CUBE_CALL(copy_matrix_cc_to_gm)
ASCENDC_CUBE_SETTING(copy_cbuf_to_bt)
ASCENDC_CUBE_SETTING(set_nd_para)
ASCENDC_CUBE_SETTING(set_padding)
// clang-format on

}  // namespace ascendc::cube::global

// This is a using-directive, because a using-declaration would clash with an entry point of the same name.
using namespace ascendc::cube::global;
