// The maths library's element functions. As in element_functions.h, nothing branches or calls the C library. The
// coefficients are minimax fits.
#pragma once

#include <ascendc/element_functions.h>

namespace ascendc::element {

ASCENDC_INLINE float with_sign(float magnitude, float sign) { return __builtin_copysignf(magnitude, sign); }

ASCENDC_INLINE float tanh(float x) {
  const float a = __builtin_fabsf(x), s = a * a;
  const float small = polynomial(s, -0.333332851f, 0.133315152f, -0.0537451446f, 0.0206552184f, -0.00572162988f);
  return with_sign(a < 0.625f ? a + a * s * small : 1 - 2 / (exp(2 * a) + 1), x);
}

// x / (1 + e^-gate). The exponent is never positive, so the exponential cannot overflow.
ASCENDC_INLINE float gated(float x, float gate) {
  const float e = exp(-__builtin_fabsf(gate));
  return quotient(gate < 0 ? x * e : x, 1 + e);
}

ASCENDC_INLINE float sigmoid(float x) { return gated(1, x); }

// The tanh approximation of GELU.
ASCENDC_INLINE float gelu(float x) { return gated(x, x * (1.59576912f + 0.0713548163f * x * x)); }

ASCENDC_INLINE float erf(float x) {
  const float a = __builtin_fabsf(x);
  const float small = polynomial(a * a, 0.128379166f, -0.376126271f, 0.112836002f, -0.0268544446f, 0.00518953534f,
                                 -0.000802084128f, 7.88911954e-05f);
  const float log_rest = polynomial((a > 4 ? 4 : a) - 1, -1.84960551f, -2.6389674f, -0.843108823f, -0.0415543088f,
                                    0.0100251474f, -0.00198831935f, 0.000277386039f, -1.94024908e-05f);
  return with_sign(a < 1 ? a + a * small : 1 - exp(log_rest), x);
}

ASCENDC_INLINE float erfc(float x) {
  const float magnitude = __builtin_fabsf(x), a = magnitude > 10.1f ? 10.1f : magnitude;
  const float scaled =
      polynomial((a - 2) / (a + 2), 1.27697839f, -0.0927639763f, -0.16603139f, 0.164055262f, -0.0542045884f,
                 -0.00805955093f, 0.00863253521f, 0.00131330074f, -0.00123078451f, -0.000400855253f);
  // The exponential magnifies any error in a^2, so the square is split into an exact part and a small rest.
  const float high = float_from(bits_of(a) & 0xFFFFF000), rest = (high - a) * (high + a);
  const float base = scaled / (1 + 2 * a);
  const float tail = (base + base * rest * polynomial(rest, 1.f, 1.f / 2, 1.f / 6, 1.f / 24)) * exp(-high * high);
  return x < 0 ? 2 - tail : tail;
}

// The rarer functions use their textbook formulas in double, which has enough bits to absorb the cancellation.
namespace precise {

inline constexpr double kLn2 = 0.6931471805599453, kPi = 3.141592653589793;

// Accurate over the range in which the result matters to a float.
ASCENDC_INLINE double exp(double x) {
  x = x > 200 ? 200 : x;
  x = x < -200 ? -200 : x;
  const double shifted = x / kLn2 + 0x1.8p52, r = x - (shifted - 0x1.8p52) * kLn2;
  const double series = polynomial(r, 1., 1., 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320,
                                   1. / 362880, 1. / 3628800, 1. / 39916800);
  return series * __builtin_bit_cast(double, (__builtin_bit_cast(uint64_t, shifted) + 1023) << 52);
}

ASCENDC_INLINE double log(double x) {
  constexpr uint64_t kOne = __builtin_bit_cast(uint64_t, 1.), kRootHalf = __builtin_bit_cast(uint64_t, 0.70710678);
  const uint64_t bits = __builtin_bit_cast(uint64_t, x), biased = (bits + kOne - kRootHalf) >> 52;
  const double m = __builtin_bit_cast(double, bits + kOne - (biased << 52)), s = (m - 1) / (m + 1);
  const double series = polynomial(s * s, 2., 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13, 2. / 15);
  const double ordinary = (static_cast<int32_t>(biased) - 1023) * kLn2 + s * series;
  const double special = x == 0 ? -kInfinity : x > 0 ? kInfinity : __builtin_nanf("");
  return ((x > 0) & (x < kInfinity)) ? ordinary : special;
}

// The angle of a point in the first quadrant.
ASCENDC_INLINE double angle(double y, double x) {
  const double t = (y > x ? x : y) / (y > x ? y : x);
  const double flat = t * polynomial(t * t, 0.999999999667, -0.333333247183, 0.199996305851, -0.14279492898,
                                     0.110566734858, -0.0880690093658, 0.0673461932287, -0.0446183304212,
                                     0.0224963969277, -0.00730401138799, 0.00111206053551);
  return y > x ? kPi / 2 - flat : flat;
}

}  // namespace precise

// Evaluates an odd function whose value near 0 is x, given that function for positive arguments.
template <class OfMagnitude>
ASCENDC_INLINE float odd(float x, OfMagnitude of_magnitude) {
  const double a = __builtin_fabsf(x);
  return a < 0x1p-12 ? x : with_sign(of_magnitude(a), x);
}

ASCENDC_INLINE float log2(float x) { return precise::log(x) / precise::kLn2; }
ASCENDC_INLINE float log10(float x) { return precise::log(x) / 2.302585092994046; }
ASCENDC_INLINE float cosh(float x) { return (precise::exp(x) + precise::exp(-x)) / 2; }
ASCENDC_INLINE float hypot(double x, double y) {
  return ((x * x == kInfinity) | (y * y == kInfinity)) ? kInfinity : __builtin_sqrt(x * x + y * y);
}

// clang-format off
ASCENDC_INLINE float atan(float x) { return odd(x, [](double a) { return precise::angle(a, 1); }); }
ASCENDC_INLINE float asin(float x) { return odd(x, [](double a) { return precise::angle(a, __builtin_sqrt(1 - a * a)); }); }
ASCENDC_INLINE float sinh(float x) { return odd(x, [](double a) { return (precise::exp(a) - precise::exp(-a)) / 2; }); }
ASCENDC_INLINE float asinh(float x) { return odd(x, [](double a) { return precise::log(a + __builtin_sqrt(a * a + 1)); }); }
ASCENDC_INLINE float atanh(float x) { return odd(x, [](double a) { return precise::log((1 + a) / (1 - a)) / 2; }); }
// clang-format on

ASCENDC_INLINE float acos(double x) {
  const double acute = precise::angle(__builtin_sqrt(1 - x * x), __builtin_fabs(x));
  return x < 0 ? precise::kPi - acute : acute;
}

ASCENDC_INLINE float acosh(double x) { return precise::log(x < 1 ? -1 : x + __builtin_sqrt(x * x - 1)); }

ASCENDC_INLINE float sign(float x) { return x > 0 ? 1 : x < 0 ? -1 : 0; }

// Has the same special cases as C's pow.
ASCENDC_INLINE float power(float x, float y) {
  const float a = __builtin_fabsf(x);
  const bool is_whole = __builtin_truncf(y) == y, is_odd = is_whole & (__builtin_truncf(y / 2) != y / 2);
  const float magnitude =
      ((y == 0) | (x == 1) | ((a == 1) & is_whole)) ? 1.f : float(precise::exp(y * precise::log(a)));
  return ((x < 0) & (a < kInfinity) & !is_whole) ? __builtin_nanf("") : is_odd ? with_sign(magnitude, x) : magnitude;
}

// Overflow wraps around. A negative exponent gives the result truncated to an integer.
inline int32_t power(int32_t x, int32_t y) {
  uint32_t result = 1, square = x;
  for (uint32_t bits = y; bits != 0; bits >>= 1, square *= square) result *= bits & 1 ? square : 1;
  return y < 0 && x != 1 && x != -1 ? 0 : result;
}

// The result is exact. This does long division in digits of 24 bits.
ASCENDC_INLINE float fmod(float x, float y) {
  double rest = __builtin_fabsf(x), divisor = __builtin_fabsf(y) * 0x1p264;
#pragma GCC unroll 12
  for (int digit = 0; digit < 12; ++digit, divisor *= 0x1p-24) {
    rest = rest < divisor ? rest : rest - __builtin_trunc(rest / divisor) * divisor;
  }
  return with_sign(rest, x);
}

}  // namespace ascendc::element
