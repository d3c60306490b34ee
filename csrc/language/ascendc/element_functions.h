// What vector calls compute for one element. Nothing here branches or calls the C library, so an engine can run it in
// SIMD lanes, and every instruction set gives the same bits. An engine with faster ways of its own supplies those as
// `native`.
#pragma once

#include "numbers.h"

namespace ascendc::element {

using lang::bits_of;
using lang::float_from;

inline constexpr float kInfinity = __builtin_inff();

struct Same {
  template <class T>
  ASCENDC_INLINE T operator()(T a) const {
    return a;
  }
};

struct Total {
  static constexpr float kIdentity = 0;

  template <class T>
  ASCENDC_INLINE T operator()(T a, T b) const {
    return static_cast<T>(a + b);
  }
};

// NaN wins, whichever side it is on.
struct Larger {
  static constexpr float kIdentity = -kInfinity;

  template <class T>
  ASCENDC_INLINE T operator()(T a, T b) const {
    return ((a > b) | (a != a)) ? a : b;
  }
};

struct Smaller {
  static constexpr float kIdentity = kInfinity;

  template <class T>
  ASCENDC_INLINE T operator()(T a, T b) const {
    return ((a < b) | (a != a)) ? a : b;
  }
};

template <class T>
ASCENDC_INLINE T relu(T a) {
  return Larger{}(a, T{0});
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

ASCENDC_INLINE float power_of_two(int32_t exponent) { return float_from(static_cast<uint32_t>(exponent + 127) << 23); }

// ln 2 in two parts, the first so short that its product with an exponent is exact.
inline constexpr float kLn2High = 0x1.62e4p-1f, kLn2Low = 0x1.7f7d1cp-20f;

#ifdef ASCENDC_HAS_NATIVE_MATH
ASCENDC_INLINE float exp(float x) { return native::exponential(x); }
ASCENDC_INLINE float quotient(float dividend, float divisor) { return native::quotient(dividend, divisor); }
#else
ASCENDC_INLINE float quotient(float dividend, float divisor) { return dividend / divisor; }

ASCENDC_INLINE float exp(float x) {
  x = x > 89.f ? 89.f : x;
  x = x < -104.f ? -104.f : x;
  constexpr float kRounder = 0x1.8p23f;  // Adding it leaves a whole number in the low bits.
  const float shifted = x * 1.44269504f + kRounder;
  const float whole = shifted - kRounder;
  const float r = x - whole * kLn2High - whole * kLn2Low;
  const float tail = polynomial(r, 1.f / 2, 1.f / 6, 1.f / 24, 1.f / 120, 1.f / 720, 1.f / 5040);
  // Two factors, since one cannot reach the subnormal or the infinite results.
  const int32_t exponent = static_cast<int32_t>(bits_of(shifted) - bits_of(kRounder));
  return (1.f + (r + r * r * tail)) * power_of_two(exponent >> 1) * power_of_two(exponent - (exponent >> 1));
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

// The sine, cosine and tangent of any float. The angle is reduced with 196 bits of 2/pi, in pieces whose products with
// a float are exact in double, so whole turns drop out however large it is.
struct AnyAngle {
  ASCENDC_INLINE explicit AnyAngle(float x) {
    const auto quarter_turns = [x](auto... pieces) __attribute__((always_inline)) {
      return (... + (x * pieces - 4 * __builtin_rint(x * pieces / 4)));
    };
    const double turns = quarter_turns(0xA2F9836p-28, 0xE4E4415p-56, 0x29FC275p-84, 0x7D1F534p-112, 0xDDC0DB6p-140,
                                       0x295993Cp-168, 0x439041Fp-196);
    const double whole = __builtin_rint(turns);
    const double r = (turns - whole) * 1.5707963267948966;
    const double s = r * polynomial(r * r, 1., -1. / 6, 1. / 120, -1. / 5040, 1. / 362880, -1. / 39916800);
    const double c = polynomial(r * r, 1., -1. / 2, 1. / 24, -1. / 720, 1. / 40320, -1. / 3628800);
    const uint32_t quadrant = bits_of(static_cast<float>(whole) + 0x1.8p23f);
    const uint32_t sine_bits = bits_of(quadrant & 1 ? c : s) ^ ((quadrant & 2) << 30);
    sine = x == 0.f ? x : float_from(sine_bits);
    cosine = float_from(bits_of(quadrant & 1 ? s : c) ^ (((quadrant + 1) & 2) << 30));
    tangent = x == 0.f ? x : static_cast<float>((quadrant & 1 ? -c : s) / (quadrant & 1 ? s : c));
  }

  float sine, cosine, tangent;
};

#ifdef ASCENDC_HAS_NATIVE_MATH
struct Angle {
  ASCENDC_INLINE explicit Angle(float x) {
    const native::SmallAngle small(x);
    sine = small.sine, cosine = small.cosine, tangent = small.tangent;
    if (__builtin_expect(__builtin_fabsf(x) >= small.kLimit, 0)) {
      const AnyAngle large = of_large(x);
      sine = large.sine, cosine = large.cosine, tangent = large.tangent;
    }
  }

  __attribute__((noinline)) static AnyAngle of_large(float x) { return AnyAngle(x); }

  float sine, cosine, tangent;
};
#else
using Angle = AnyAngle;
#endif

}  // namespace ascendc::element
