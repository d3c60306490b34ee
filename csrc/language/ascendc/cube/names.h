// The cube unit's names. Vector kernels often share headers with cube code, so these are declared, and only using one
// is an error.
#pragma once

#include <ascendc/core/queue.h>
#include <ascendc/library/tilings.h>

#define ASCENDC_NEEDS_CUBE(name, ...) \
  static_assert(::ascendc::lang::kNever<__VA_ARGS__>, #name " needs the cube unit, which this SDK does not support.")

// The error attribute fires only if code is generated for the call, so an unused inline helper may still contain one.
#if ASCENDC_CORE_KIND == 0 && !defined(__CUDACC_RTC__)
#define ASCENDC_CUBE_CALL(name)                                                                     \
  template <class... Given, class T, class... Rest>                                                 \
  __attribute__((error(#name " needs the cube unit, which this SDK does not support."))) void name( \
      const LocalTensor<T>&, const Rest&...);
#elif defined(__CUDACC_RTC__)
#define ASCENDC_CUBE_CALL(name)                     \
  template <class... Given, class T, class... Rest> \
  void name(const LocalTensor<T>&, const Rest&...);
#else
#define ASCENDC_CUBE_CALL(name)                      \
  template <class... Given, class T, class... Rest>  \
  void name(const LocalTensor<T>&, const Rest&...) { \
    ASCENDC_NEEDS_CUBE(name, T);                     \
  }
#endif

enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR };

namespace AscendC {

struct Nd2NzParams {
  uint16_t ndNum = 0, nValue = 0, dValue = 0, srcNdMatrixStride = 0, srcDValue = 0;
  uint16_t dstNzC0Stride = 0, dstNzNStride = 0, dstNzMatrixStride = 0;

  ASCENDC_CONSTRUCTORS(Nd2NzParams, 8, ndNum, nValue, dValue, srcNdMatrixStride, srcDValue, dstNzC0Stride, dstNzNStride,
                       dstNzMatrixStride)
};

struct LoadData2dParams {
  uint16_t startIndex = 0;
  uint8_t repeatTimes = 0;
  uint16_t srcStride = 0;
  uint8_t sid = 0;
  uint16_t dstGap = 0;
  bool ifTranspose = false;
  uint8_t addrMode = 0;
};

using LoadData2DParams = LoadData2dParams;

struct MmadParams {
  uint16_t m = 0, n = 0, k = 0;
  uint8_t unitFlag = 0;
  bool cmatrixSource = false, cmatrixInitVal = true;
};

ASCENDC_CUBE_CALL(LoadData)
ASCENDC_CUBE_CALL(Mmad)

}  // namespace AscendC
