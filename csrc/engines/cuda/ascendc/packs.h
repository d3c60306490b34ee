// A pack is a few adjacent elements that one thread loads, computes and stores as a unit. This file reads and writes
// elements and packs, and applies an element function to them, using the GPU's instructions to convert 16-bit floats.
#pragma once

#include "threads.h"

namespace ascendc::engine {

template <class T, uint32_t kLanes>
struct alignas(sizeof(T) * kLanes) Pack {
  T lanes[kLanes];
};

// Both of these accept a misaligned address, as GM does on the chip.
template <class T>
ASCENDC_INLINE T load_volatile(const T* address) {
  using Bits = lang::Raw<T>;
  Bits bits = 0;
  if (reinterpret_cast<uintptr_t>(address) % sizeof(T) == 0) {
    bits = *reinterpret_cast<const volatile Bits*>(address);
  } else {
    for (int byte = sizeof(T); byte-- > 0;) bits = bits << 8 | reinterpret_cast<const volatile uint8_t*>(address)[byte];
  }
  return __builtin_bit_cast(T, bits);
}

template <class T>
ASCENDC_INLINE void store_unaligned(T* address, T value) {
  if (reinterpret_cast<uintptr_t>(address) % alignof(T) == 0) {
    *address = value;
  } else {
    memcpy(reinterpret_cast<uint8_t*>(address), &value, sizeof(T));
  }
}

// The hardware's conversions round as the language's do, but do not keep a NaN's payload.
template <class T>
ASCENDC_INLINE auto widened(T value) {
  if constexpr (std::is_same_v<T, lang::Half>) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
    return wide;
  } else {
    return lang::widen(value);
  }
}

template <class T>
ASCENDC_INLINE Pack<T, 2> narrowed_pair(float low, float high) {
  uint32_t bits;
  if constexpr (std::is_same_v<T, lang::Half>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  }
  return cuda::bit_cast<Pack<T, 2>>(bits);
}

template <class T, class Value>
ASCENDC_INLINE T narrowed(Value value) {
  if constexpr (lang::kIsShortFloat<T> && std::is_same_v<Value, float>) {
    return narrowed_pair<T>(value, 0).lanes[0];
  } else {
    return static_cast<T>(value);
  }
}

template <class T, uint32_t kLanes>
ASCENDC_INLINE auto widened_lane(const Pack<T, kLanes>& pack, uint32_t index) {
  if constexpr (std::is_same_v<T, lang::Bfloat>) {  // This takes one instruction, and widening the element two.
    const uint32_t pair = cuda::bit_cast<Pack<uint32_t, kLanes / 2>>(pack).lanes[index / 2];
    return lang::float_from(index % 2 == 0 ? pair << 16 : pair & 0xFFFF0000);
  } else {
    return widened(pack.lanes[index]);
  }
}

template <uint32_t kLanes, class D, class Element, class... S>
ASCENDC_INLINE Pack<D, kLanes> map_pack(Element element, const Pack<S, kLanes>... sources) {
  const auto result_at = [&](uint32_t index) { return element(widened_lane(sources, index)...); };
  if constexpr (lang::kIsShortFloat<D> && std::is_same_v<decltype(result_at(0)), float>) {
    Pack<uint32_t, kLanes / 2> pairs;
#pragma unroll
    for (uint32_t index = 0; index < kLanes; index += 2) {
      pairs.lanes[index / 2] = __builtin_bit_cast(uint32_t, narrowed_pair<D>(result_at(index), result_at(index + 1)));
    }
    return cuda::bit_cast<Pack<D, kLanes>>(pairs);
  } else {
    Pack<D, kLanes> results;
#pragma unroll
    for (uint32_t index = 0; index < kLanes; ++index) results.lanes[index] = narrowed<D>(result_at(index));
    return results;
  }
}

template <uint32_t kLanes, class T>
ASCENDC_INLINE Pack<T, kLanes> read_pack(const T* source) {
  using Words = Pack<lang::Unsigned<(sizeof(T) * kLanes < 4 ? sizeof(T) * kLanes : 4)>, (sizeof(T) * kLanes + 3) / 4>;
  const Words words = *reinterpret_cast<const Words*>(source);
  return cuda::bit_cast<Pack<T, kLanes>>(words);
}

}  // namespace ascendc::engine
