// Reductions as a binary tree: adjacent elements first, then adjacent pairs, and so on. The lowest levels are within a
// thread, the next within a warp, and the top ones combine the warps' totals. The tree is the same however the elements
// are spread over threads, so every mode gives the same bits.
#pragma once

#include "packs.h"

namespace ascendc::engine::tree {

// This is commutative even for NaN and signed zeros, so two threads that swap values get the same result.
template <class Combine>
ASCENDC_INLINE float join(Combine, float a, float b) {
  float joined = a + b;
  if constexpr (std::is_same_v<Combine, element::Larger>)
    asm("max.NaN.f32 %0, %1, %2;" : "=f"(joined) : "f"(a), "f"(b));
  if constexpr (std::is_same_v<Combine, element::Smaller>)
    asm("min.NaN.f32 %0, %1, %2;" : "=f"(joined) : "f"(a), "f"(b));
  return joined;
}

template <uint32_t kCount, class Combine, class Value>
ASCENDC_INLINE float reduce_thread(Combine combine, const Value& value_at, uint32_t first = 0) {
  if constexpr (kCount == 1) {
    return value_at(first);
  } else {
    return join(combine, reduce_thread<kCount / 2>(combine, value_at, first),
                reduce_thread<kCount / 2>(combine, value_at, first + kCount / 2));
  }
}

// Each `width` threads get the total of their values.
template <class Combine>
ASCENDC_INLINE float reduce_warp(Combine combine, float value, uint32_t width = kWarp) {
#pragma unroll
  for (uint32_t step = 1; step < kWarp; step *= 2) {
    if (step < width) value = join(combine, value, __shfl_xor_sync(kWholeWarp, value, step));
  }
  return value;
}

// Modes pad a sum with different numbers of +0 terms, or none. One more gives a sum of -0 the same sign in each.
template <class Combine>
ASCENDC_INLINE float finished(Combine combine, float total) {
  return join(combine, total, Combine::kIdentity);
}

// Combines the warps' totals, each of which covers one pack from every thread of a warp. Every thread of the calling
// warp gets the result.
template <uint32_t kCapacity, class Combine>
ASCENDC_INLINE float reduce_partials(Combine combine, const float (&partials)[kCapacity], uint32_t count) {
  const auto total_at = [&](uint32_t index) { return index < count ? partials[index] : +Combine::kIdentity; };
  if (count > kWarp) {
    constexpr uint32_t kEach = kCapacity / kWarp;
    return finished(combine, reduce_warp(combine, reduce_thread<kEach>(combine, total_at, lane() * kEach)));
  }
  const uint32_t width = count <= 1 ? 1 : 1u << (32 - __builtin_clz(count - 1));
  return finished(combine, reduce_warp(combine, total_at(lane() & (width - 1)), width));
}

}  // namespace ascendc::engine::tree
