// Functions that a GPU computes several times faster with its own instructions. element_functions.h uses these in place
// of its portable ones, and docs/cuda.md has their error bounds.
#pragma once

#define ASCENDC_HAS_NATIVE_MATH

namespace ascendc::native {

inline float exponential(float x) { return expf(x); }

// The divisor must be from 1 to 2.
inline float quotient(float dividend, float divisor) {
  float reciprocal;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(divisor));
  return dividend * reciprocal;
}

inline float multiply_add(float a, float b, float c) { return fmaf(a, b, c); }

}  // namespace ascendc::native
