// Reducing as a tree: neighbours first, then neighbouring pairs, and so on. However the elements are spread over
// threads, the order is the same, so every build of a kernel gives the same bits.
#pragma once

#include "packs.h"

namespace ascendc::engine::tree {

// A warp's total of as many packs as it has threads.
template <uint32_t kCapacity>
struct Partials {
  float totals[kCapacity];
};

// The order of the two does not matter, so threads that swap values agree.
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
ASCENDC_INLINE float of_thread(Combine combine, const Value& value_at, uint32_t first = 0) {
  if constexpr (kCount == 1) {
    return value_at(first);
  } else {
    return join(combine, of_thread<kCount / 2>(combine, value_at, first),
                of_thread<kCount / 2>(combine, value_at, first + kCount / 2));
  }
}

// Each `width` threads get the total of their values.
template <class Combine>
ASCENDC_INLINE float of_warp(Combine combine, float value, uint32_t width = kWarp) {
#pragma unroll
  for (uint32_t step = 1; step < kWarp; step *= 2) {
    if (step < width) value = join(combine, value, __shfl_xor_sync(kWholeWarp, value, step));
  }
  return value;
}

// A sum is padded with as many zeros as the spread takes. One more makes a sum of -0 alone the same under each.
template <class Combine>
ASCENDC_INLINE float finished(Combine combine, float total) {
  return join(combine, total, Combine::kIdentity);
}

// Every thread gets it.
template <uint32_t kCapacity, class Combine>
ASCENDC_INLINE float of_partials(Combine combine, const Partials<kCapacity>& partials, uint32_t count) {
  const auto total_at = [&](uint32_t at) { return at < count ? partials.totals[at] : +Combine::kIdentity; };
  if (count > kWarp) {
    constexpr uint32_t kEach = kCapacity / kWarp;
    return finished(combine, of_warp(combine, of_thread<kEach>(combine, total_at, lane() * kEach)));
  }
  const uint32_t width = count <= 1 ? 1 : 1u << (32 - __builtin_clz(count - 1));
  return finished(combine, of_warp(combine, total_at(lane() & (width - 1)), width));
}

}  // namespace ascendc::engine::tree
