// The vector unit's elementwise instructions, in their count form.
#pragma once

#include "element_functions.h"
#include "tensor.h"

namespace ascendc::lang {

// The element types that each family of instructions has on an A2.
#define ASCENDC_FLOATS (half, float)
#define ASCENDC_NUMBERS (half, float, int16_t, int32_t)
#define ASCENDC_BITS (int16_t, uint16_t)
#define ASCENDC_INTEGERS (int16_t, uint16_t, int32_t, uint32_t)

#define ASCENDC_LIST(...) __VA_ARGS__
#define ASCENDC_WORDS(...) #__VA_ARGS__
#define ASCENDC_REQUIRE(name, T, types)                                                    \
  static_assert(::ascendc::lang::kIsOneOf<T, ASCENDC_LIST types>,                          \
                "On an A2, " #name " takes only these element types: " ASCENDC_WORDS types \
                ". Cast to one of them, compute, and Cast back.")

template <class T>
ASCENDC_INLINE T shift_left(T a, T bits) {
  return static_cast<uint32_t>(bits) >= 8 * sizeof(T) ? T{0} : static_cast<T>(static_cast<uint32_t>(a) << bits);
}

template <class T>
ASCENDC_INLINE T shift_right(T a, T bits) {
  return static_cast<uint32_t>(bits) >= 8 * sizeof(T) ? static_cast<T>(a < 0 ? -1 : 0) : static_cast<T>(a >> bits);
}

}  // namespace ascendc::lang

// In each `formula`, `a` and `b` are the operands and W is their type.
#define ASCENDC_VECTOR_CALL(name, types, parameters, element, formula, ...)                                   \
  template <class T, bool isSetMask = true>                                                                   \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, ASCENDC_LIST parameters, int64_t count, ASCENDC_SITE) { \
    ASCENDC_REQUIRE(name, T, types);                                                                          \
    using namespace ::ascendc::lang;                                                                          \
    using W = Wide<T>;                                                                                        \
    map({#name, site}, count, ASCENDC_LIST element->W { return formula; }, dst.start(), __VA_ARGS__);         \
  }

#define ASCENDC_ONE_TENSOR (const LocalTensor<T>& src)
#define ASCENDC_TWO_TENSORS (const LocalTensor<T>& src0, const LocalTensor<T>& src1)
#define ASCENDC_TENSOR_AND_SCALAR (const LocalTensor<T>& src, ::ascendc::lang::Scalar<T> scalar)

#define ASCENDC_UNARY(name, types, formula) \
  ASCENDC_VECTOR_CALL(name, types, ASCENDC_ONE_TENSOR, ([](W a)), formula, src.start())
#define ASCENDC_BINARY(name, types, formula) \
  ASCENDC_VECTOR_CALL(name, types, ASCENDC_TWO_TENSORS, ([](W a, W b)), formula, src0.start(), src1.start())
#define ASCENDC_WITH_SCALAR(name, types, formula) \
  ASCENDC_VECTOR_CALL(name, types, ASCENDC_TENSOR_AND_SCALAR, ([b = widen(scalar)](W a)), formula, src.start())

namespace AscendC {

// clang-format off
ASCENDC_BINARY(Add, ASCENDC_NUMBERS, a + b)
ASCENDC_BINARY(Sub, ASCENDC_NUMBERS, a - b)
ASCENDC_BINARY(Mul, ASCENDC_NUMBERS, a * b)
ASCENDC_BINARY(Div, ASCENDC_FLOATS, a / b)
ASCENDC_BINARY(Max, ASCENDC_NUMBERS, ascendc::element::Larger{}(a, b))
ASCENDC_BINARY(Min, ASCENDC_NUMBERS, ascendc::element::Smaller{}(a, b))
ASCENDC_BINARY(And, ASCENDC_BITS, a & b)
ASCENDC_BINARY(Or, ASCENDC_BITS, a | b)
ASCENDC_BINARY(AddRelu, (half, float, int16_t), ascendc::element::Larger{}(W(a + b), W{0}))

ASCENDC_WITH_SCALAR(Adds, ASCENDC_NUMBERS, a + b)
ASCENDC_WITH_SCALAR(Muls, ASCENDC_NUMBERS, a * b)
ASCENDC_WITH_SCALAR(Maxs, ASCENDC_NUMBERS, ascendc::element::Larger{}(a, b))
ASCENDC_WITH_SCALAR(Mins, ASCENDC_NUMBERS, ascendc::element::Smaller{}(a, b))
ASCENDC_WITH_SCALAR(LeakyRelu, ASCENDC_FLOATS, a >= 0 ? a : a * b)
ASCENDC_WITH_SCALAR(ShiftLeft, ASCENDC_INTEGERS, shift_left(a, b))
ASCENDC_WITH_SCALAR(ShiftRight, ASCENDC_INTEGERS, shift_right(a, b))

ASCENDC_UNARY(Abs, ASCENDC_FLOATS, __builtin_fabsf(a))
ASCENDC_UNARY(Exp, ASCENDC_FLOATS, ascendc::element::exp(a))
ASCENDC_UNARY(Ln, ASCENDC_FLOATS, ascendc::element::log(a))
ASCENDC_UNARY(Sqrt, ASCENDC_FLOATS, __builtin_sqrtf(a))
ASCENDC_UNARY(Rsqrt, ASCENDC_FLOATS, 1 / __builtin_sqrtf(a))
ASCENDC_UNARY(Reciprocal, ASCENDC_FLOATS, 1 / a)
ASCENDC_UNARY(Relu, (half, float, int32_t), ascendc::element::Larger{}(a, W{0}))
ASCENDC_UNARY(Not, ASCENDC_BITS, ~a)
// clang-format on

// The two accumulating calls also take a float target with half sources.
template <class D, class T, bool isSetMask = true>
ASCENDC_INLINE void Axpy(const LocalTensor<D>& dst, const LocalTensor<T>& src, ascendc::lang::Scalar<T> scalar,
                         int64_t count, ASCENDC_SITE) {
  ASCENDC_REQUIRE(Axpy, T, ASCENDC_FLOATS);
  ASCENDC_REQUIRE(Axpy, D, (T, float));
  const auto element = [b = ascendc::lang::widen(scalar)](float d, float a) { return d + a * b; };
  ascendc::lang::map({"Axpy", site}, count, element, dst.start(), dst.start(), src.start());
}

template <class D, class T, bool isSetMask = true>
ASCENDC_INLINE void MulAddDst(const LocalTensor<D>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
                              int64_t count, ASCENDC_SITE) {
  ASCENDC_REQUIRE(MulAddDst, T, ASCENDC_FLOATS);
  ASCENDC_REQUIRE(MulAddDst, D, (T, float));
  const auto element = [](float d, float a, float b) { return d + a * b; };
  ascendc::lang::map({"MulAddDst", site}, count, element, dst.start(), dst.start(), src0.start(), src1.start());
}

template <class T>
ASCENDC_INLINE void Duplicate(const LocalTensor<T>& dst, ascendc::lang::Scalar<T> scalar, int64_t count, ASCENDC_SITE) {
  ASCENDC_REQUIRE(Duplicate, T, (half, bfloat16_t, float, int16_t, uint16_t, int32_t, uint32_t));
  ascendc::lang::generate({"Duplicate", site}, PIPE_V, count, [scalar](uint32_t) { return scalar; }, dst.start());
}

template <class T>
ASCENDC_INLINE void ArithProgression(const LocalTensor<T>& dst, ascendc::lang::Scalar<T> first,
                                     ascendc::lang::Scalar<T> step, int64_t count, ASCENDC_SITE) {
  ASCENDC_REQUIRE(ArithProgression, T, ASCENDC_NUMBERS);
  using namespace ascendc::lang;
  const auto element = [=](int32_t index) { return static_cast<T>(widen(first) + index * widen(step)); };
  generate({"ArithProgression", site}, PIPE_V, count, element, dst.start());
}

template <class T>
ASCENDC_INLINE void CreateVecIndex(const LocalTensor<T>& dst, ascendc::lang::Scalar<T> first, int64_t count,
                                   ASCENDC_SITE) {
  ArithProgression(dst, first, 1, count, site);
}

}  // namespace AscendC
