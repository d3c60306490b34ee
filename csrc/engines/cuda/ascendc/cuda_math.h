// What the GPU computes several times faster in its own way. docs/cuda.md has the bounds.
#pragma once

#define ASCENDC_HAS_NATIVE_MATH

namespace ascendc::native {

inline float exponential(float x) { return expf(x); }

// For a divisor from 1 to 2.
inline float quotient(float dividend, float divisor) {
  float reciprocal;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(divisor));
  return dividend * reciprocal;
}

// c0 + c1 x + c2 x^2 + ..., with each step rounded once.
template <class T, class... Rest>
T series(T x, T c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return c0;
  } else {
    return fma(series<T>(x, rest...), x, c0);
  }
}

// Three floats hold enough of pi / 2 to reduce an angle below the limit.
struct SmallAngle {
  static constexpr float kLimit = 32768;

  explicit SmallAngle(float x) {
    constexpr float kRounder = 0x1.8p23f;  // Adding it leaves a whole number in the low bits.
    constexpr float kHigh = -0x1.921fb6p0f, kMiddle = 0x1.777a5cp-25f, kLow = 0x1.ee59dap-50f;
    const float shifted = fmaf(x, 0x1.45f306p-1f, kRounder), whole = shifted - kRounder;
    const float exact = fmaf(whole, kHigh, x), middle = whole * kMiddle, r = exact + middle, square = r * r;
    const float lost = fmaf(whole, kLow, exact - r + middle + fmaf(whole, kMiddle, -middle));
    const float s = r + fmaf(series(square, -1.f / 6, 1.f / 120, -1.f / 5040, 1.f / 362880), r * square, lost);
    const float c =
        1 + fmaf(series(square, -1.f / 2, 1.f / 24, -1.f / 720, 1.f / 40320, -1.f / 3628800), square, -r * lost);
    const uint32_t quadrant = __float_as_uint(shifted);
    sine = x == 0.f ? x : __uint_as_float(__float_as_uint(quadrant & 1 ? c : s) ^ (quadrant & 2) << 30);
    cosine = __uint_as_float(__float_as_uint(quadrant & 1 ? s : c) ^ ((quadrant + 1) & 2) << 30);

    // A quotient of floats would add their errors up.
    const double wide = double{r} + lost, wide_square = wide * wide;
    const double rise = wide * series(wide_square, 1., -1. / 6, 1. / 120, -1. / 5040, 1. / 362880, -1. / 39916800);
    const double run = series(wide_square, 1., -1. / 2, 1. / 24, -1. / 720, 1. / 40320, -1. / 3628800);
    tangent = x == 0.f ? x : static_cast<float>((quadrant & 1 ? -run : rise) / (quadrant & 1 ? rise : run));
  }

  float sine, cosine, tangent;
};

}  // namespace ascendc::native
