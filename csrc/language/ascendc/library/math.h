// The maths library. On the chip each call is a routine of many instructions, so results agree only to a tolerance. To
// add one, add a row to the table below, a row to tests/language/library/test_math.py, and a row to docs/fidelity.md.
#pragma once

#include <ascendc/vector/angles.h>
#include <ascendc/vector/mask.h>
#include <ascendc/vector/rounding.h>
#include "special_functions.h"

// Defines a routine's four overloads. After `dst` and `parameters` come an optional scratch tensor and an optional
// count, which defaults to the size of the tensor `whole`. `arguments` names the parameters, `element` is the lambda
// for one element, and the remaining arguments are its sources.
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

// In `formula`, `a` is an element of the first source, and `b` is an element of the second source or the scalar.
#define ASCENDC_UNARY_ROUTINE(name, formula)                                                                         \
  ASCENDC_ROUTINE(name, ASCENDC_FLOATS, (const LocalTensor<T>& src), (src), src, ([](W a) -> W { return formula; }), \
                  src.start())
#define ASCENDC_ANGLE_ROUTINE(name, part)                                        \
  ASCENDC_ROUTINE(name, ASCENDC_FLOATS, (const LocalTensor<T>& src), (src), src, \
                  (ascendc::element::of_angle([](const auto& angle) -> W { return angle.part; })), src.start())
#define ASCENDC_BINARY_ROUTINE(name, types, formula)                                                         \
  ASCENDC_ROUTINE(name, types, (const LocalTensor<T>& src0, const LocalTensor<T>& src1), (src0, src1), src0, \
                  ([](W a, W b) -> W { return formula; }), src0.start(), src1.start())
#define ASCENDC_SCALAR_ROUTINE(name, types, formula)                                                               \
  ASCENDC_ROUTINE(name, types, (const LocalTensor<T>& src, ::ascendc::lang::Scalar<T> scalar), (src, scalar), src, \
                  ([b = widen(scalar)](W a) -> W { return formula; }), src.start())

#define ASCENDC_CLAMP(name, formula)                                                              \
  ASCENDC_SCALAR_ROUTINE(name, ASCENDC_FLOATS, formula)                                           \
  template <class T, bool isReuseSource = false>                                                  \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, ASCENDC_SCRATCH, \
                           ::ascendc::lang::Scalar<T> scalar, int64_t count, ASCENDC_SITE) {      \
    name<T>(dst, src, scalar, count, site);                                                       \
  }

namespace AscendC {

// clang-format off
ASCENDC_ANGLE_ROUTINE(Sin, sine)
ASCENDC_ANGLE_ROUTINE(Cos, cosine)
ASCENDC_ANGLE_ROUTINE(Tan, tangent)
ASCENDC_UNARY_ROUTINE(Asin, ascendc::element::asin(a))
ASCENDC_UNARY_ROUTINE(Acos, ascendc::element::acos(a))
ASCENDC_UNARY_ROUTINE(Atan, ascendc::element::atan(a))
ASCENDC_UNARY_ROUTINE(Sinh, ascendc::element::sinh(a))
ASCENDC_UNARY_ROUTINE(Cosh, ascendc::element::cosh(a))
ASCENDC_UNARY_ROUTINE(Tanh, ascendc::element::tanh(a))
ASCENDC_UNARY_ROUTINE(Asinh, ascendc::element::asinh(a))
ASCENDC_UNARY_ROUTINE(Acosh, ascendc::element::acosh(a))
ASCENDC_UNARY_ROUTINE(Atanh, ascendc::element::atanh(a))
ASCENDC_UNARY_ROUTINE(Log, ascendc::element::log(a))
ASCENDC_UNARY_ROUTINE(Log2, ascendc::element::log2(a))
ASCENDC_UNARY_ROUTINE(Log10, ascendc::element::log10(a))
ASCENDC_UNARY_ROUTINE(Erf, ascendc::element::erf(a))
ASCENDC_UNARY_ROUTINE(Erfc, ascendc::element::erfc(a))
ASCENDC_UNARY_ROUTINE(Sign, ascendc::element::sign(a))
ASCENDC_UNARY_ROUTINE(Floor, round_to_whole<RoundMode::CAST_FLOOR>(a))
ASCENDC_UNARY_ROUTINE(Ceil, round_to_whole<RoundMode::CAST_CEIL>(a))
ASCENDC_UNARY_ROUTINE(Trunc, round_to_whole<RoundMode::CAST_TRUNC>(a))
ASCENDC_UNARY_ROUTINE(Round, round_to_whole<RoundMode::CAST_RINT>(a))
ASCENDC_UNARY_ROUTINE(Frac, a - round_to_whole<RoundMode::CAST_TRUNC>(a))

ASCENDC_BINARY_ROUTINE(Fmod, ASCENDC_FLOATS, ascendc::element::fmod(a, b))
ASCENDC_BINARY_ROUTINE(Hypot, ASCENDC_FLOATS, ascendc::element::hypot(a, b))
ASCENDC_BINARY_ROUTINE(Xor, ASCENDC_BITS, a ^ b)
ASCENDC_BINARY_ROUTINE(Power, (half, float, int32_t), ascendc::element::power(a, b))
ASCENDC_SCALAR_ROUTINE(Power, (half, float, int32_t), ascendc::element::power(a, b))
ASCENDC_ROUTINE(Power, (half, float, int32_t), (ascendc::lang::Scalar<T> base, const LocalTensor<T>& src), (base, src), src,
                ([a = widen(base)](W b) { return ascendc::element::power(a, b); }), src.start())

ASCENDC_CLAMP(ClampMin, ascendc::element::Larger{}(a, b))
ASCENDC_CLAMP(ClampMax, ascendc::element::Smaller{}(a, b))

ASCENDC_UNARY_ROUTINE(Sigmoid, ascendc::element::sigmoid(a))
ASCENDC_UNARY_ROUTINE(Silu, ascendc::element::gated(a, a))
ASCENDC_UNARY_ROUTINE(Gelu, ascendc::element::gelu(a))
ASCENDC_UNARY_ROUTINE(FasterGelu, ascendc::element::gated(a, 1.702f * a))

// In the gated units, the second source is the gate.
ASCENDC_BINARY_ROUTINE(GeGLU, ASCENDC_FLOATS, a * ascendc::element::gelu(b))
ASCENDC_BINARY_ROUTINE(ReGlu, (half, bfloat16_t, float), a * ascendc::element::relu(b))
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
