// The vector unit's elementwise instructions. Each has two forms:
//   Abs(dst, src, count);                         works on the first `count` elements.
//   Abs(dst, src, mask, repeatTimes, {strides});  works on the masked lanes of each 256-byte repeat.
//
// CONTRIBUTING.md says how to add one. Element types are in core/element_types.h, and longer formulas go in
// csrc/engines/common/ascendc/element_functions.h.
// A routine that is many instructions on the chip goes in library/math.h instead.
#pragma once

#include "elementwise_macros.h"

namespace AscendC {

// A row gives the name, the element types, and a formula for one element. In the formula, `a` is from the first source,
// `b` is from the second source or is the scalar, and `d` is what the target held. Their type is W, which is the
// tensors' type, except that half is computed as float. WITH_COST is for an instruction that is slow on the chip.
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

ASCENDC_ACCUMULATING(Axpy, (const LocalTensor<T>& src, ascendc::lang::Scalar<T> scalar), UnaryRepeatParams,
                     ([b = widen(scalar)](float d, W a) { return d + ascendc::element::product<D>(a, b); }), ASCENDC_TARGET_AND_ONE_SOURCE)
ASCENDC_ACCUMULATING(MulAddDst, (const LocalTensor<T>& src0, const LocalTensor<T>& src1), BinaryRepeatParams,
                     ([](float d, W a, W b) { return d + ascendc::element::product<D>(a, b); }), ASCENDC_TARGET_AND_TWO_SOURCES)
// clang-format on

}  // namespace AscendC
