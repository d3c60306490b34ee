// What vector calls compute for one element. A formula in the language's vector/elementwise.h may call any of these.
//
// A function here must not branch or call the C library. Compute both alternatives and pick one with `?:`, and join
// conditions with `&` and `|`. An engine can then run the function in SIMD lanes, and every instruction set gives the
// same bits. An engine with faster versions defines ASCENDC_HAS_NATIVE_MATH, and supplies them in namespace `native`.
#pragma once

#include "numbers.h"

namespace ascendc::element {

using lang::bits_of;
using lang::float_from;

inline constexpr float kInfinity = __builtin_inff();

// The identity. Engines recognise this type, and turn a map of it into a plain copy or conversion.
struct Same {
  template <class T>
  ASCENDC_INLINE T operator()(T a) const {
    return a;
  }
};

// A function with a cheap form, `fast`, that is right for most arguments. If `is_fast` holds for a whole strip of
// elements, an engine may skip the general form, `slow`.
template <class IsFast, class Fast, class Slow>
struct WithFastPath {
  ASCENDC_INLINE float operator()(float x) const {
    const float if_fast = fast(x), if_slow = slow(x);
    return is_fast(x) ? if_fast : if_slow;
  }

  IsFast is_fast;
  Fast fast;
  Slow slow;
};

template <class IsFast, class Fast, class Slow>
WithFastPath(IsFast, Fast, Slow) -> WithFastPath<IsFast, Fast, Slow>;

// Total, Larger and Smaller also serve reductions, which start from kIdentity.
struct Total {
  static constexpr float kIdentity = 0;

  template <class T>
  ASCENDC_INLINE T operator()(T a, T b) const {
    return static_cast<T>(a + b);
  }
};

// Larger and Smaller return NaN if either operand is NaN.
template <bool kIsLarger>
struct Extreme {
  static constexpr float kIdentity = kIsLarger ? -kInfinity : kInfinity;

  template <class T>
  ASCENDC_INLINE T operator()(T a, T b) const {
    return ((kIsLarger ? a > b : a < b) | (a != a)) ? a : b;
  }
};

using Larger = Extreme<true>;
using Smaller = Extreme<false>;

template <class T>
ASCENDC_INLINE T relu(T a) {
  return Larger{}(a, T{0});
}

// The product in a multiply-add call, which rounds to the target's type T before it adds.
template <class T>
ASCENDC_INLINE float product(float a, float b) {
  return lang::widen(static_cast<T>(a * b));
}

template <class T>
ASCENDC_INLINE T shift_left(T a, T bits) {
  return static_cast<uint32_t>(bits) >= 8 * sizeof(T) ? T{0} : static_cast<T>(static_cast<uint32_t>(a) << bits);
}

template <class T>
ASCENDC_INLINE T shift_right(T a, T bits) {
  return static_cast<uint32_t>(bits) >= 8 * sizeof(T) ? static_cast<T>(a < 0 ? -1 : 0) : static_cast<T>(a >> bits);
}

// c0 + c1 x + c2 x^2 + ...
template <class T, class... Rest>
ASCENDC_INLINE T polynomial(T x, T c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return c0;
  } else {
    return c0 + x * polynomial<T>(x, rest...);
  }
}

#ifdef ASCENDC_HAS_NATIVE_MATH
using native::multiply_add, native::quotient;
ASCENDC_INLINE float exp(float x) { return native::exponential(x); }
#else
ASCENDC_INLINE float quotient(float dividend, float divisor) { return dividend / divisor; }

// a * b + c, rounded once.
ASCENDC_INLINE float multiply_add(float a, float b, float c) {
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
  return __builtin_fmaf(a, b, c);
#else
  // The product is exact in double. Rounding an inexact sum to odd makes the second rounding, to float, correct.
  const double product = double{a} * b, sum = product + c, c_kept = sum - product;
  const double lost = (product - (sum - c_kept)) + (c - c_kept), outwards = sum < 0 ? -lost : lost;
  const uint64_t bits = __builtin_bit_cast(uint64_t, sum);
  return __builtin_bit_cast(double, outwards > 0 ? bits | 1 : outwards < 0 ? (bits - 1) | 1 : bits);
#endif
}
#endif

// The same as `polynomial`, but with fused multiply-adds.
template <class... Rest>
ASCENDC_INLINE float series(float x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return c0;
  } else {
    return multiply_add(series(x, rest...), x, c0);
  }
}

// ln 2 in two parts. The first has so few bits that its product with any exponent is exact.
inline constexpr float kLn2High = 0x1.62e4p-1f, kLn2Low = 0x1.7f7d1cp-20f;

#ifndef ASCENDC_HAS_NATIVE_MATH
// Compares the bits as integers, which takes two instructions. Comparing floats would compile to many blends.
ASCENDC_INLINE float clamp(float x, float negative, float positive) {
  const auto least = [](auto a, auto b) { return a < b ? a : b; };
  const int32_t not_too_low = least(bits_of(x), bits_of(negative));
  return float_from(least(not_too_low, static_cast<int32_t>(bits_of(positive))));
}

ASCENDC_INLINE float exp(float given) {
  const float x = clamp(given, -104.f, 89.f);
  constexpr float kRounder = 0x1.8p23f + 2 * 127;  // Adding this leaves round(x) + two biases in the low bits.
  const float shifted = multiply_add(x, 1.44269504f, kRounder), whole = shifted - kRounder;
  const float r = multiply_add(whole, -kLn2Low, multiply_add(whole, -kLn2High, x)), square = r * r;
  const float tail = multiply_add(series(r, 0.0416683927f, 0.00836875569f, 0.00138145173f), square,
                                  series(r, 0.49999994f, 0.166665196f));
  // The power of two is applied as two factors, since a single float cannot reach subnormal or infinite results.
  const uint32_t first = bits_of(shifted) >> 1 << 23, second = (bits_of(shifted) << 23) - first;
  const uint32_t nan = given != given ? 0x7FFFFFFF : 0;
  return (1.f + multiply_add(square, tail, r)) * float_from(first) * float_from(second | nan);
}
#endif

ASCENDC_INLINE float log(float x) {
  const bool is_subnormal = x < 0x1p-126f;
  const uint32_t bits = bits_of(is_subnormal ? x * 0x1p23f : x);
  // x = 2^exponent (1 + f), with 1 + f between the square roots of 1/2 and 2.
  const int32_t shift = static_cast<int32_t>(bits - bits_of(0.70710678f)) >> 23;
  const float f = float_from(bits - (static_cast<uint32_t>(shift) << 23)) - 1.f;
  const float exponent = static_cast<float>(shift) - (is_subnormal ? 23.f : 0.f);
  const float s = f / (2.f + f);
  const float tail = s * s * polynomial(s * s, 2.f / 3, 2.f / 5, 2.f / 7, 2.f / 9);
  const float ordinary = exponent * kLn2High + (f - (s * (f - tail) - exponent * kLn2Low));
  const float special = x == 0.f ? -kInfinity : x > 0.f ? kInfinity : __builtin_nanf("");
  return ((x > 0.f) & (x < kInfinity)) ? ordinary : special;
}

}  // namespace ascendc::element
