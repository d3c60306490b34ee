// The vector unit's elementwise instructions. Each has two forms:
//   Abs(dst, src, count);                         works on the first `count` elements.
//   Abs(dst, src, mask, repeatTimes, {strides});  works on the masked lanes of each 256-byte repeat.
//
// To add an instruction:
//   1. Add a row to the table below. Element types are in core/element_types.h, and longer formulas go in
//      element_functions.h.
//   2. Add a row with a NumPy formula to CALLS in tests/language/vector/test_elementwise.py.
//   3. Add a row to docs/fidelity.md, which tests/language/test_fidelity.py compares with these headers.
//   4. If the name is in REASONS in python/ascendc/compiler/build/diagnostics.py, as unsupported, remove it there.
// A routine that is many instructions on the chip goes in library/math.h instead.
#pragma once

#include <ascendc/core/element_types.h>
#include <ascendc/element_functions.h>

#include "mask.h"

// The table has four kinds of row. In `formula`, `a` is an element of the first source, `b` is an element of the second
// source or the scalar, and `d` is what the target held. Their type is W, which is float if the tensors hold half.
#define ASCENDC_UNARY(name, types, formula) ASCENDC_UNARY_WITH_COST(name, kDefault, types, formula)
#define ASCENDC_BINARY(name, types, formula) ASCENDC_BINARY_WITH_COST(name, kDefault, types, formula)
#define ASCENDC_TERNARY(name, types, formula)                                                         \
  ASCENDC_BOTH_FORMS(name, kDefault, types, (const LocalTensor<T>& src0, const LocalTensor<T>& src1), \
                     BinaryRepeatParams, ([](W d, W a, W b) -> W { return formula; }), ASCENDC_TARGET_AND_TWO_SOURCES)
#define ASCENDC_WITH_SCALAR(name, types, formula)                                                           \
  ASCENDC_BOTH_FORMS(name, kDefault, types, (const LocalTensor<T>& src, ::ascendc::lang::Scalar<T> scalar), \
                     UnaryRepeatParams, ([b = widen(scalar)](W a) -> W { return formula; }), ASCENDC_ONE_SOURCE)

// For an instruction that is slower on the chip than others with as many sources. `cost` is a CostClass.
#define ASCENDC_UNARY_WITH_COST(name, cost, types, formula)                             \
  ASCENDC_BOTH_FORMS(name, cost, types, (const LocalTensor<T>& src), UnaryRepeatParams, \
                     ([](W a) -> W { return formula; }), ASCENDC_ONE_SOURCE)
#define ASCENDC_BINARY_WITH_COST(name, cost, types, formula)                                                          \
  ASCENDC_BOTH_FORMS(name, cost, types, (const LocalTensor<T>& src0, const LocalTensor<T>& src1), BinaryRepeatParams, \
                     ([](W a, W b) -> W { return formula; }), ASCENDC_TWO_SOURCES)

// Defines the two overloads of a call. `parameters` declares the inputs that follow `dst`, `Params` is the struct of
// strides, `element` is the lambda for one element, and `sources` is one of the three lists below.
#define ASCENDC_BOTH_FORMS(name, cost, types, parameters, Params, element, sources)                                   \
  template <class T, bool isSetMask = true>                                                                           \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, ASCENDC_LIST parameters, int64_t count, ASCENDC_SITE) {         \
    ASCENDC_REQUIRE(name, T, types);                                                                                  \
    using namespace ::ascendc::lang;                                                                                  \
    using W = Wide<T>;                                                                                                \
    map(with_cost(CostClass::cost, {#name, site}), counted<isSetMask>(count), ASCENDC_LIST element, dst.start(),      \
        sources(ASCENDC_CONTIGUOUS));                                                                                 \
  }                                                                                                                   \
  template <class T, bool isSetMask = true>                                                                           \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, ASCENDC_LIST parameters, ASCENDC_REPEATS, const Params& params, \
                           ASCENDC_SITE) {                                                                            \
    ASCENDC_REQUIRE(name, T, types);                                                                                  \
    using namespace ::ascendc::lang;                                                                                  \
    using W = Wide<T>;                                                                                                \
    const Call call = with_cost(CostClass::cost, {#name, site});                                                      \
    map(call, lanes_of<isSetMask, T>(call, mask, repeatTimes), ASCENDC_LIST element,                                  \
        target(call, dst.start(), params), sources(ASCENDC_STRIDED));                                                 \
  }

// Each list passes its tensors through `operand`, which is ASCENDC_CONTIGUOUS in the count form and ASCENDC_STRIDED in
// the repeat form. `role` is the function of mask.h that picks that tensor's strides out of `params`.
#define ASCENDC_ONE_SOURCE(operand) operand(source, src)
#define ASCENDC_TWO_SOURCES(operand) operand(source, src0), operand(second_source, src1)
#define ASCENDC_TARGET_AND_TWO_SOURCES(operand) operand(target, dst), ASCENDC_TWO_SOURCES(operand)
#define ASCENDC_CONTIGUOUS(role, tensor) tensor.start()
#define ASCENDC_STRIDED(role, tensor) role(call, tensor.start(), params)

namespace AscendC {

// clang-format off
ASCENDC_BINARY(Add, ASCENDC_NUMBERS, a + b)
ASCENDC_BINARY(Sub, ASCENDC_NUMBERS, a - b)
ASCENDC_BINARY(Mul, ASCENDC_NUMBERS, a * b)
ASCENDC_BINARY_WITH_COST(Div, kDivide, ASCENDC_FLOATS, a / b)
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
ASCENDC_UNARY_WITH_COST(Exp, kTranscendental, ASCENDC_FLOATS, ascendc::element::exp(a))
ASCENDC_UNARY_WITH_COST(Ln, kTranscendental, ASCENDC_FLOATS, ascendc::element::log(a))
ASCENDC_UNARY_WITH_COST(Sqrt, kTranscendental, ASCENDC_FLOATS, __builtin_sqrtf(a))
ASCENDC_UNARY(Rsqrt, ASCENDC_FLOATS, 1 / __builtin_sqrtf(a))
ASCENDC_UNARY(Reciprocal, ASCENDC_FLOATS, 1 / a)
ASCENDC_UNARY(Relu, (half, float, int32_t), ascendc::element::relu(a))
ASCENDC_UNARY(Not, ASCENDC_BITS_OR_BYTES, ~a)
// clang-format on

// Axpy and MulAddDst do not fit the table, because they also take a float target with half sources.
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
  map(call, lanes_of<isSetMask, D>(call, mask, repeatTimes), element, total, total,
      ASCENDC_ONE_SOURCE(ASCENDC_STRIDED));
}

template <class D, class T, bool isSetMask = true>
ASCENDC_INLINE void MulAddDst(const LocalTensor<D>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
                              int64_t count, ASCENDC_SITE) {
  ASCENDC_REQUIRE(MulAddDst, T, ASCENDC_FLOATS);
  ASCENDC_REQUIRE(MulAddDst, D, (T, float));
  using namespace ascendc::lang;
  const auto element = [](float d, float a, float b) { return d + ascendc::element::product<D>(a, b); };
  map({"MulAddDst", site}, counted<isSetMask>(count), element, dst.start(),
      ASCENDC_TARGET_AND_TWO_SOURCES(ASCENDC_CONTIGUOUS));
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
      ASCENDC_TARGET_AND_TWO_SOURCES(ASCENDC_STRIDED));
}

}  // namespace AscendC
