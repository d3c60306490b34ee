// The sine, cosine and tangent of one element.
#pragma once

#include <ascendc/element_functions.h>

namespace ascendc::element {

// A rounded sum, and its rounding error.
struct TwoParts {
  ASCENDC_INLINE TwoParts(float larger, float smaller) : high(larger + smaller), low(larger - high + smaller) {}

  float high, low;
};

struct Angle {
  float sine, cosine, tangent;
};

inline constexpr float kLargeAngle = 32768;

// Handles angles below kLargeAngle, for which three floats hold enough bits of pi / 2 to subtract whole quarter turns.
ASCENDC_INLINE Angle small_angle(float x) {
  constexpr float kRounder = 0x1.8p23f;  // Adding this rounds to a whole number, held in the low bits.
  constexpr float kHigh = -0x1.921fb6p0f, kMiddle = 0x1.777a5cp-25f, kLow = 0x1.ee59dap-50f;
  const float shifted = multiply_add(x, 0x1.45f306p-1f, kRounder), whole = shifted - kRounder;
  const float exact = multiply_add(whole, kHigh, x), middle = whole * kMiddle, r = exact + middle, square = r * r;
  const float lost = multiply_add(whole, kLow, exact - r + middle + multiply_add(whole, kMiddle, -middle));
  const float odd = series(square, -1.f / 6, 1.f / 120, -1.f / 5040, 1.f / 362880);
  const float s = r + multiply_add(odd, r * square, lost);
  // The largest term is computed from r, because the rounding error of `square` would show in the result.
  const float tail = series(square, 1.f / 24, -1.f / 720, 1.f / 40320, -1.f / 3628800) * square;
  const float c = 1 + multiply_add(-0.5f * r, r, multiply_add(tail, square, -r * lost));
  const uint32_t quadrant = bits_of(shifted);
  const float sine = x == 0.f ? x : float_from(bits_of(quadrant & 1 ? c : s) ^ (quadrant & 2) << 30);
  const float cosine = float_from(bits_of(quadrant & 1 ? s : c) ^ ((quadrant + 1) & 2) << 30);

  // Dividing sine by cosine would add up their rounding errors, so the division corrects for both errors.
  const float rough = multiply_add(-0.5f * r, r, 1.f), rough_lost = multiply_add(-0.5f * r, r, 1 - rough);
  const TwoParts rise(r, multiply_add(odd, r * square, lost * rough));
  const TwoParts run(rough, multiply_add(tail, square, multiply_add(-r, lost, rough_lost)));
  const bool is_inverse = quadrant & 1;
  const float top = is_inverse ? -run.high : rise.high, top_lost = is_inverse ? -run.low : rise.low;
  const float bottom = is_inverse ? rise.high : run.high, bottom_lost = is_inverse ? rise.low : run.low;
  const float inverse = 1 / bottom, guess = top * inverse;
  const float missed = multiply_add(-guess, bottom_lost, multiply_add(-guess, bottom, top) + top_lost);
  return {sine, cosine, x == 0.f ? x : multiply_add(missed, inverse, guess)};
}

// Handles any angle. It is multiplied by 196 bits of 2/pi, in pieces whose products with a float are exact in double,
// so whole turns drop out exactly however large the angle is.
ASCENDC_INLINE Angle any_angle(float x) {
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
  const float sine = x == 0.f ? x : float_from(sine_bits);
  const float cosine = float_from(bits_of(quadrant & 1 ? s : c) ^ (((quadrant + 1) & 2) << 30));
  return {sine, cosine, x == 0.f ? x : static_cast<float>((quadrant & 1 ? -c : s) / (quadrant & 1 ? s : c))};
}

#ifdef ASCENDC_HAS_NATIVE_MATH
__attribute__((noinline)) inline Angle large_angle(float x) { return any_angle(x); }

template <class Part>
ASCENDC_INLINE auto of_angle(Part part) {
  return [part](float x) {
    Angle angle = small_angle(x);
    if (__builtin_expect(__builtin_fabsf(x) >= kLargeAngle, 0)) angle = large_angle(x);
    return part(angle);
  };
}
#else
template <class Part>
ASCENDC_INLINE auto of_angle(Part part) {
  return WithFastPath{[](float x) { return __builtin_fabsf(x) < kLargeAngle; },
                      [part](float x) { return part(small_angle(x)); }, [part](float x) { return part(any_angle(x)); }};
}
#endif

}  // namespace ascendc::element
