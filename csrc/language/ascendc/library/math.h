// The maths library. On the chip these are routines of many instructions, so they agree with it only to a tolerance.
#pragma once

#include <ascendc/core/element_types.h>
#include <ascendc/vector/angles.h>
#include <ascendc/vector/cast.h>
#include <ascendc/vector/mask.h>
#include "special_functions.h"

// A routine takes `parameters`, then an optional scratch tensor and an optional count, which defaults to all of
// `whole`.
#define ASCENDC_ROUTINE(name, types, parameters, arguments, whole, element, ...)                                \
  template <class T, bool isReuseSource = false, bool isHighPerformance = false>                                \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, ASCENDC_LIST parameters, int64_t count, ASCENDC_SITE) {   \
    ASCENDC_REQUIRE(name, T, types);                                                                            \
    using namespace ::ascendc::lang;                                                                            \
    using W = Wide<T>;                                                                                          \
    map(routine(#name, site), counted(count), ASCENDC_LIST element, dst.start(), __VA_ARGS__);                  \
  }                                                                                                             \
  template <class T, bool isReuseSource = false, bool isHighPerformance = false>                                \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, ASCENDC_LIST parameters, ASCENDC_SITE) {                  \
    name<T>(dst, ASCENDC_LIST arguments, whole.GetSize(), site);                                                \
  }                                                                                                             \
  template <class T, bool isReuseSource = false, bool isHighPerformance = false>                                \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, ASCENDC_LIST parameters, ASCENDC_SCRATCH, int64_t count,  \
                           ASCENDC_SITE) {                                                                      \
    name<T>(dst, ASCENDC_LIST arguments, count, site);                                                          \
  }                                                                                                             \
  template <class T, bool isReuseSource = false, bool isHighPerformance = false>                                \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, ASCENDC_LIST parameters, ASCENDC_SCRATCH, ASCENDC_SITE) { \
    name<T>(dst, ASCENDC_LIST arguments, whole.GetSize(), site);                                                \
  }

// In each `formula`, `a` and `b` are the operands.
#define ASCENDC_OF_ONE(name, formula)                                                                                \
  ASCENDC_ROUTINE(name, ASCENDC_FLOATS, (const LocalTensor<T>& src), (src), src, ([](W a) -> W { return formula; }), \
                  src.start())
#define ASCENDC_OF_ANGLE(name, part)                                             \
  ASCENDC_ROUTINE(name, ASCENDC_FLOATS, (const LocalTensor<T>& src), (src), src, \
                  (ascendc::element::of_angle([](const auto& angle) -> W { return angle.part; })), src.start())
#define ASCENDC_OF_TWO(name, types, formula)                                                                 \
  ASCENDC_ROUTINE(name, types, (const LocalTensor<T>& src0, const LocalTensor<T>& src1), (src0, src1), src0, \
                  ([](W a, W b) -> W { return formula; }), src0.start(), src1.start())
#define ASCENDC_OF_ONE_AND_SCALAR(name, types, formula)                                                            \
  ASCENDC_ROUTINE(name, types, (const LocalTensor<T>& src, ::ascendc::lang::Scalar<T> scalar), (src, scalar), src, \
                  ([b = widen(scalar)](W a) -> W { return formula; }), src.start())

#define ASCENDC_CLAMP(name, formula)                                                              \
  ASCENDC_OF_ONE_AND_SCALAR(name, ASCENDC_FLOATS, formula)                                        \
  template <class T, bool isReuseSource = false>                                                  \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, ASCENDC_SCRATCH, \
                           ::ascendc::lang::Scalar<T> scalar, int64_t count, ASCENDC_SITE) {      \
    name<T>(dst, src, scalar, count, site);                                                       \
  }

namespace AscendC {

// clang-format off
ASCENDC_OF_ANGLE(Sin, sine)
ASCENDC_OF_ANGLE(Cos, cosine)
ASCENDC_OF_ANGLE(Tan, tangent)
ASCENDC_OF_ONE(Asin, ascendc::element::asin(a))
ASCENDC_OF_ONE(Acos, ascendc::element::acos(a))
ASCENDC_OF_ONE(Atan, ascendc::element::atan(a))
ASCENDC_OF_ONE(Sinh, ascendc::element::sinh(a))
ASCENDC_OF_ONE(Cosh, ascendc::element::cosh(a))
ASCENDC_OF_ONE(Tanh, ascendc::element::tanh(a))
ASCENDC_OF_ONE(Asinh, ascendc::element::asinh(a))
ASCENDC_OF_ONE(Acosh, ascendc::element::acosh(a))
ASCENDC_OF_ONE(Atanh, ascendc::element::atanh(a))
ASCENDC_OF_ONE(Log, ascendc::element::log(a))
ASCENDC_OF_ONE(Log2, ascendc::element::log2(a))
ASCENDC_OF_ONE(Log10, ascendc::element::log10(a))
ASCENDC_OF_ONE(Erf, ascendc::element::erf(a))
ASCENDC_OF_ONE(Erfc, ascendc::element::erfc(a))
ASCENDC_OF_ONE(Sign, ascendc::element::sign(a))
ASCENDC_OF_ONE(Floor, round_to_whole<RoundMode::CAST_FLOOR>(a))
ASCENDC_OF_ONE(Ceil, round_to_whole<RoundMode::CAST_CEIL>(a))
ASCENDC_OF_ONE(Trunc, round_to_whole<RoundMode::CAST_TRUNC>(a))
ASCENDC_OF_ONE(Round, round_to_whole<RoundMode::CAST_RINT>(a))
ASCENDC_OF_ONE(Frac, a - round_to_whole<RoundMode::CAST_TRUNC>(a))

ASCENDC_OF_TWO(Fmod, ASCENDC_FLOATS, ascendc::element::fmod(a, b))
ASCENDC_OF_TWO(Hypot, ASCENDC_FLOATS, ascendc::element::hypot(a, b))
ASCENDC_OF_TWO(Xor, ASCENDC_BITS, a ^ b)
ASCENDC_OF_TWO(Power, (half, float, int32_t), ascendc::element::power(a, b))
ASCENDC_OF_ONE_AND_SCALAR(Power, (half, float, int32_t), ascendc::element::power(a, b))
ASCENDC_ROUTINE(Power, (half, float, int32_t), (ascendc::lang::Scalar<T> base, const LocalTensor<T>& src), (base, src), src,
                ([a = widen(base)](W b) { return ascendc::element::power(a, b); }), src.start())

ASCENDC_CLAMP(ClampMin, ascendc::element::Larger{}(a, b))
ASCENDC_CLAMP(ClampMax, ascendc::element::Smaller{}(a, b))

ASCENDC_OF_ONE(Sigmoid, ascendc::element::sigmoid(a))
ASCENDC_OF_ONE(Silu, ascendc::element::gated(a, a))
ASCENDC_OF_ONE(Gelu, ascendc::element::gelu(a))
ASCENDC_OF_ONE(FasterGelu, ascendc::element::gated(a, 1.702f * a))

// In the gated units, the second source is the gate.
ASCENDC_OF_TWO(GeGLU, ASCENDC_FLOATS, a * ascendc::element::gelu(b))
ASCENDC_OF_TWO(ReGlu, (half, bfloat16_t, float), a * ascendc::element::relu(b))
ASCENDC_ROUTINE(SwiGLU, ASCENDC_FLOATS, (const LocalTensor<T>& src0, const LocalTensor<T>& src1, float beta), (src0, src1, beta), src0,
                ([beta](W a, W b) { return a * ascendc::element::gated(b, beta * b); }), src0.start(), src1.start())
// clang-format on

template <class T, bool isReuseSource = false>
ASCENDC_INLINE void Swish(const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t count,
                          ascendc::lang::Scalar<T> beta, ASCENDC_SITE) {
  ASCENDC_REQUIRE(Swish, T, ASCENDC_FLOATS);
  using namespace ascendc::lang;
  const auto element = [b = widen(beta)](float a) { return ascendc::element::gated(a, b * a); };
  map(routine("Swish", site), counted(count), element, dst.start(), src.start());
}

}  // namespace AscendC
