// The vector unit's elementwise instructions, each in its count form and its repeat form.
#pragma once

#include <ascendc/core/element_types.h>
#include "element_functions.h"
#include "mask.h"

// One call in both forms. `operands(place, place_second)` lists the sources, each passed through a macro.
#define ASCENDC_VECTOR_CALL(name, types, parameters, Params, element, operands)                                       \
  template <class T, bool isSetMask = true>                                                                           \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, ASCENDC_LIST parameters, int64_t count, ASCENDC_SITE) {         \
    ASCENDC_REQUIRE(name, T, types);                                                                                  \
    using namespace ::ascendc::lang;                                                                                  \
    using W = Wide<T>;                                                                                                \
    map({#name, site}, counted<isSetMask>(count), ASCENDC_LIST element, dst.start(), operands(ASCENDC_WHOLE));        \
  }                                                                                                                   \
  template <class T, bool isSetMask = true>                                                                           \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, ASCENDC_LIST parameters, ASCENDC_REPEATS, const Params& params, \
                           ASCENDC_SITE) {                                                                            \
    ASCENDC_REQUIRE(name, T, types);                                                                                  \
    using namespace ::ascendc::lang;                                                                                  \
    using W = Wide<T>;                                                                                                \
    const Call call{#name, site};                                                                                     \
    map(call, lanes_of<isSetMask, T>(call, mask, repeatTimes), ASCENDC_LIST element,                                  \
        target(call, dst.start(), params), operands(ASCENDC_STRIDED));                                                \
  }

#define ASCENDC_WHOLE(role, tensor) tensor.start()
#define ASCENDC_STRIDED(role, tensor) role(call, tensor.start(), params)
#define ASCENDC_ONE(place) place(source, src)
#define ASCENDC_TWO(place) place(source, src0), place(second_source, src1)
#define ASCENDC_THREE(place) place(target, dst), ASCENDC_TWO(place)

// In each `formula`, `a` and `b` are the operands, `d` is what the target held, and W is their type.
#define ASCENDC_UNARY(name, types, formula)                                                                            \
  ASCENDC_VECTOR_CALL(name, types, (const LocalTensor<T>& src), UnaryRepeatParams, ([](W a) -> W { return formula; }), \
                      ASCENDC_ONE)
#define ASCENDC_WITH_SCALAR(name, types, formula)                                                                     \
  ASCENDC_VECTOR_CALL(name, types, (const LocalTensor<T>& src, ::ascendc::lang::Scalar<T> scalar), UnaryRepeatParams, \
                      ([b = widen(scalar)](W a) -> W { return formula; }), ASCENDC_ONE)
#define ASCENDC_BINARY(name, types, formula)                                                                     \
  ASCENDC_VECTOR_CALL(name, types, (const LocalTensor<T>& src0, const LocalTensor<T>& src1), BinaryRepeatParams, \
                      ([](W a, W b) -> W { return formula; }), ASCENDC_TWO)
#define ASCENDC_TERNARY(name, types, formula)                                                                    \
  ASCENDC_VECTOR_CALL(name, types, (const LocalTensor<T>& src0, const LocalTensor<T>& src1), BinaryRepeatParams, \
                      ([](W d, W a, W b) -> W { return formula; }), ASCENDC_THREE)

namespace AscendC {

// clang-format off
ASCENDC_BINARY(Add, ASCENDC_NUMBERS, a + b)
ASCENDC_BINARY(Sub, ASCENDC_NUMBERS, a - b)
ASCENDC_BINARY(Mul, ASCENDC_NUMBERS, a * b)
ASCENDC_BINARY(Div, ASCENDC_FLOATS, a / b)
ASCENDC_BINARY(Max, ASCENDC_NUMBERS, ascendc::element::Larger{}(a, b))
ASCENDC_BINARY(Min, ASCENDC_NUMBERS, ascendc::element::Smaller{}(a, b))
ASCENDC_BINARY(And, ASCENDC_BITS_OR_BYTES, a & b)
ASCENDC_BINARY(Or, ASCENDC_BITS_OR_BYTES, a | b)
ASCENDC_BINARY(AddRelu, (half, float, int16_t), ascendc::element::relu(W(a + b)))
ASCENDC_BINARY(SubRelu, (half, float, int16_t), ascendc::element::relu(W(a - b)))

ASCENDC_TERNARY(FusedMulAdd, ASCENDC_FLOATS, ascendc::element::product<T>(a, d) + b)
ASCENDC_TERNARY(FusedMulAddRelu, ASCENDC_FLOATS, ascendc::element::relu(ascendc::element::product<T>(a, d) + b))

ASCENDC_WITH_SCALAR(Adds, ASCENDC_NUMBERS, a + b)
ASCENDC_WITH_SCALAR(Muls, ASCENDC_NUMBERS, a * b)
ASCENDC_WITH_SCALAR(Maxs, ASCENDC_NUMBERS, ascendc::element::Larger{}(a, b))
ASCENDC_WITH_SCALAR(Mins, ASCENDC_NUMBERS, ascendc::element::Smaller{}(a, b))
ASCENDC_WITH_SCALAR(LeakyRelu, ASCENDC_FLOATS, a >= 0 ? a : a * b)
ASCENDC_WITH_SCALAR(ShiftLeft, ASCENDC_INTEGERS, ascendc::element::shift_left(a, b))
ASCENDC_WITH_SCALAR(ShiftRight, ASCENDC_INTEGERS, ascendc::element::shift_right(a, b))

ASCENDC_UNARY(Abs, ASCENDC_FLOATS, __builtin_fabsf(a))
ASCENDC_UNARY(Exp, ASCENDC_FLOATS, ascendc::element::exp(a))
ASCENDC_UNARY(Ln, ASCENDC_FLOATS, ascendc::element::log(a))
ASCENDC_UNARY(Sqrt, ASCENDC_FLOATS, __builtin_sqrtf(a))
ASCENDC_UNARY(Rsqrt, ASCENDC_FLOATS, 1 / __builtin_sqrtf(a))
ASCENDC_UNARY(Reciprocal, ASCENDC_FLOATS, 1 / a)
ASCENDC_UNARY(Relu, (half, float, int32_t), ascendc::element::relu(a))
ASCENDC_UNARY(Not, ASCENDC_BITS_OR_BYTES, ~a)
// clang-format on

// The two accumulating calls also take a float target with half sources.
template <class D, class T, bool isSetMask = true>
ASCENDC_INLINE void Axpy(const LocalTensor<D>& dst, const LocalTensor<T>& src, ascendc::lang::Scalar<T> scalar,
                         int64_t count, ASCENDC_SITE) {
  ASCENDC_REQUIRE(Axpy, T, ASCENDC_FLOATS);
  ASCENDC_REQUIRE(Axpy, D, (T, float));
  using namespace ascendc::lang;
  const auto element = [b = widen(scalar)](float d, float a) { return d + ascendc::element::product<D>(a, b); };
  map({"Axpy", site}, counted<isSetMask>(count), element, dst.start(), dst.start(), src.start());
}

template <class D, class T, bool isSetMask = true>
ASCENDC_INLINE void Axpy(const LocalTensor<D>& dst, const LocalTensor<T>& src, ascendc::lang::Scalar<T> scalar,
                         ASCENDC_REPEATS, const UnaryRepeatParams& params, ASCENDC_SITE) {
  ASCENDC_REQUIRE(Axpy, T, ASCENDC_FLOATS);
  ASCENDC_REQUIRE(Axpy, D, (T, float));
  using namespace ascendc::lang;
  const Call call{"Axpy", site};
  const auto element = [b = widen(scalar)](float d, float a) { return d + ascendc::element::product<D>(a, b); };
  const Strided<D> total = target(call, dst.start(), params);
  map(call, lanes_of<isSetMask, D>(call, mask, repeatTimes), element, total, total, ASCENDC_ONE(ASCENDC_STRIDED));
}

template <class D, class T, bool isSetMask = true>
ASCENDC_INLINE void MulAddDst(const LocalTensor<D>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
                              int64_t count, ASCENDC_SITE) {
  ASCENDC_REQUIRE(MulAddDst, T, ASCENDC_FLOATS);
  ASCENDC_REQUIRE(MulAddDst, D, (T, float));
  using namespace ascendc::lang;
  const auto element = [](float d, float a, float b) { return d + ascendc::element::product<D>(a, b); };
  map({"MulAddDst", site}, counted<isSetMask>(count), element, dst.start(), ASCENDC_THREE(ASCENDC_WHOLE));
}

template <class D, class T, bool isSetMask = true>
ASCENDC_INLINE void MulAddDst(const LocalTensor<D>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
                              ASCENDC_REPEATS, const BinaryRepeatParams& params, ASCENDC_SITE) {
  ASCENDC_REQUIRE(MulAddDst, T, ASCENDC_FLOATS);
  ASCENDC_REQUIRE(MulAddDst, D, (T, float));
  using namespace ascendc::lang;
  const Call call{"MulAddDst", site};
  const auto element = [](float d, float a, float b) { return d + ascendc::element::product<D>(a, b); };
  map(call, lanes_of<isSetMask, D>(call, mask, repeatTimes), element, target(call, dst.start(), params),
      ASCENDC_THREE(ASCENDC_STRIDED));
}

}  // namespace AscendC
