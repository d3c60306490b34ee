// Operators on tensors. `dst = a + b` is one call over all of dst. They cannot nest, as there is no temporary tensor.
#pragma once

#include "compare.h"
#include "elementwise.h"

// An operator cannot have a defaulted Site, so the conversion of its right operand to WithSite records the line.
#define ASCENDC_TENSOR_OPERATOR(op, ...)                                                                      \
  template <class T>                                                                                          \
  ASCENDC_INLINE auto operator op(const LocalTensor<T>& a,                                                    \
                                  ::ascendc::lang::Scalar<::ascendc::lang::WithSite<LocalTensor<T>>> right) { \
    const auto run = [a, b = right.value, site = right.site](const auto& dst) { __VA_ARGS__; };               \
    return ::ascendc::lang::PendingCall<decltype(run)>{run};                                                  \
  }

#define ASCENDC_ARITHMETIC_OPERATOR(op, call) ASCENDC_TENSOR_OPERATOR(op, call(dst, a, b, dst.GetSize(), site))
#define ASCENDC_COMPARING_OPERATOR(op, mode) \
  ASCENDC_TENSOR_OPERATOR(op, Compare(dst, a, b, CMPMODE::mode, ::ascendc::lang::comparable(dst, a), site))

namespace ascendc::lang {

template <class T>
struct WithSite {
  WithSite(const T& value, ASCENDC_SITE) : value(value), site(site) {}

  T value;
  Site site;
};

// The number of elements to compare: all of the source's, or as many as the target has bits for.
template <class Bits, class Source>
uint32_t comparable(const Bits& bits, const Source& source) {
  return source.GetSize() < 8 * bits.GetLength() ? source.GetSize() : 8 * bits.GetLength();
}

}  // namespace ascendc::lang

namespace AscendC {

// clang-format off
ASCENDC_ARITHMETIC_OPERATOR(+, Add)
ASCENDC_ARITHMETIC_OPERATOR(-, Sub)
ASCENDC_ARITHMETIC_OPERATOR(*, Mul)
ASCENDC_ARITHMETIC_OPERATOR(/, Div)
ASCENDC_ARITHMETIC_OPERATOR(&, And)
ASCENDC_ARITHMETIC_OPERATOR(|, Or)
ASCENDC_COMPARING_OPERATOR(<, LT)
ASCENDC_COMPARING_OPERATOR(>, GT)
ASCENDC_COMPARING_OPERATOR(<=, LE)
ASCENDC_COMPARING_OPERATOR(>=, GE)
ASCENDC_COMPARING_OPERATOR(==, EQ)
ASCENDC_COMPARING_OPERATOR(!=, NE)
// clang-format on

#ifdef __CUDACC_RTC__
// NVRTC finds == and != above ambiguous with C++20's reversed forms. These overloads match better, but do not record
// the kernel's line.
template <class T>
ASCENDC_INLINE auto operator==(const LocalTensor<T>& a, const LocalTensor<T>& b) {
  return operator== <T>(a, ::ascendc::lang::WithSite<LocalTensor<T>>(b));
}

template <class T>
ASCENDC_INLINE auto operator!=(const LocalTensor<T>& a, const LocalTensor<T>& b) {
  return operator!= <T>(a, ::ascendc::lang::WithSite<LocalTensor<T>>(b));
}
#endif

}  // namespace AscendC
