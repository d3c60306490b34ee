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

// Three floats hold enough of pi / 2 to reduce an angle below the limit.
struct SmallAngle {
  static constexpr float kLimit = 32768;

  explicit SmallAngle(float x) {
    constexpr float kRounder = 0x1.8p23f;  // Adding it leaves a whole number in the low bits.
    const float shifted = fmaf(x, 0x1.45f306p-1f, kRounder), whole = shifted - kRounder;
    const float r = fmaf(whole, 0x1.ee59dap-50f, fmaf(whole, 0x1.777a5cp-25f, fmaf(whole, -0x1.921fb6p0f, x)));
    const float square = r * r;
    const auto series = [square](auto... from_the_highest) {
      float sum = 0;
      bool is_first = true;
      ((sum = is_first ? from_the_highest : fmaf(sum, square, from_the_highest), is_first = false), ...);
      return sum;
    };
    const float s = fmaf(series(1.f / 362880, -1.f / 5040, 1.f / 120, -1.f / 6), r * square, r);
    const float c = series(-1.f / 3628800, 1.f / 40320, -1.f / 720, 1.f / 24, -1.f / 2, 1.f);
    const uint32_t quadrant = __float_as_uint(shifted);
    sine = x == 0.f ? x : __uint_as_float(__float_as_uint(quadrant & 1 ? c : s) ^ (quadrant & 2) << 30);
    cosine = __uint_as_float(__float_as_uint(quadrant & 1 ? s : c) ^ ((quadrant + 1) & 2) << 30);
  }

  float sine, cosine;
};

}  // namespace ascendc::native
