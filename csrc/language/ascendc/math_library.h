// The maths library. On the chip these are routines of many instructions, so they agree with it only to a tolerance.
#pragma once

#include "elementwise.h"

// The scratch tensor is optional and unused. Without a count, a call covers the whole source.
#define ASCENDC_MATH_CALL(name, formula)                                                                        \
  template <class T, bool isReuseSource = false>                                                                \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t count, ASCENDC_SITE) { \
    ASCENDC_REQUIRE(name, T, ASCENDC_FLOATS);                                                                   \
    ::ascendc::lang::map({#name, site}, count, [](float a) { return formula; }, dst.start(), src.start());      \
  }                                                                                                             \
  template <class T, bool isReuseSource = false>                                                                \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, ASCENDC_SITE) {                \
    name(dst, src, src.GetSize(), site);                                                                        \
  }                                                                                                             \
  template <class T, bool isReuseSource = false>                                                                \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,   \
                           int64_t count, ASCENDC_SITE) {                                                       \
    name(dst, src, count, site);                                                                                \
  }                                                                                                             \
  template <class T, bool isReuseSource = false>                                                                \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,   \
                           ASCENDC_SITE) {                                                                      \
    name(dst, src, src.GetSize(), site);                                                                        \
  }

namespace AscendC {

ASCENDC_MATH_CALL(Sin, ascendc::element::Angle(a).sine)
ASCENDC_MATH_CALL(Cos, ascendc::element::Angle(a).cosine)
ASCENDC_MATH_CALL(Tan, ascendc::element::tan(a))
ASCENDC_MATH_CALL(Log, ascendc::element::log(a))

}  // namespace AscendC
