// The first include of every NVRTC build. The language and kernels are written for g++, so this supplies the builtins
// that NVRTC lacks. It also wraps CUDA's own names, such as threadIdx, before modes.py frees them for kernels to use.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace ascendc::engine::cuda {

inline uint32_t thread() { return threadIdx.x; }
inline uint32_t threads() { return blockDim.x; }
inline uint32_t block() { return blockIdx.x; }
inline uint32_t blocks() { return gridDim.x; }

template <class... Values>
int print(const char* format, Values... values) {
  return printf(format, values...);
}

// NVRTC 12 does not instantiate a class template for __builtin_bit_cast, and then finds its size wrong. `sizeof` does.
template <class To, class From>
__forceinline__ constexpr To bit_cast(const From& value) {
  static_assert(sizeof(To) == sizeof(From));
  return __builtin_bit_cast(To, value);
}

// __clzll is not constexpr, so a constant expression takes the loop.
constexpr int leading_zeros(uint64_t bits) {
  if (!__builtin_is_constant_evaluated()) return __clzll(bits);
  int count = 64;
  for (; bits != 0; bits >>= 1) --count;
  return count;
}

// Clears the sign bit directly, since the abs instruction would change a NaN's payload.
inline float magnitude(float x) { return __uint_as_float(__float_as_uint(x) << 1 >> 1); }
inline double magnitude(double x) { return fabs(x); }
inline double truncated(double x) { return trunc(x); }
inline double nearest(double x) { return rint(x); }

}  // namespace ascendc::engine::cuda

// Functions that a GPU computes several times faster with its own instructions. element_functions.h uses these in place
// of its portable ones, and docs/cuda.md has their error bounds.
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

#define __builtin_clzll(x) ::ascendc::engine::cuda::leading_zeros(x)
#define __builtin_clz(x) __clz(x)
#define __builtin_ctz(x) __clz(__brev(x))
#define __builtin_ctzll(x) __clzll(__brevll(x))
#define __builtin_popcount(x) __popc(x)
#define __builtin_popcountll(x) __popcll(x)
#define __builtin_sqrtf(x) __fsqrt_rn(x)
#define __builtin_sqrt(x) __dsqrt_rn(x)
#define __builtin_fabs(x) ::ascendc::engine::cuda::magnitude(static_cast<double>(x))
#define __builtin_trunc(x) ::ascendc::engine::cuda::truncated(x)
#define __builtin_rint(x) ::ascendc::engine::cuda::nearest(x)
#define __builtin_fabsf(x) ::ascendc::engine::cuda::magnitude(static_cast<float>(x))
#define __builtin_truncf truncf
#define __builtin_rintf rintf
#define __builtin_floorf floorf
#define __builtin_ceilf ceilf
#define __builtin_copysignf copysignf
#define __builtin_inff() __builtin_bit_cast(float, 0x7F800000u)
#define __builtin_huge_valf() __builtin_inff()
#define __builtin_nanf(payload) __builtin_bit_cast(float, 0x7FC00000u)
#define __builtin_offsetof(type, member) __INTADDR__(&static_cast<type*>(nullptr)->member)
#define __builtin_memcpy memcpy
#define __builtin_alloca(bytes) nullptr  // Only the checker's hooks call it.

#undef __global__
#undef __forceinline__
#undef assert
