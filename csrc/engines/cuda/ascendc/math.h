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

inline float multiply_add(float a, float b, float c) { return fmaf(a, b, c); }

}  // namespace ascendc::native
