// The primitives over so many elements in a row. Each thread takes 16 bytes of the widest operand at a time.
#pragma once

#include "cuda_repeats.h"

namespace ascendc::engine {

template <class T, uint32_t kLanes>
struct alignas(sizeof(T) * kLanes) Pack {
  T lanes[kLanes];
};

template <uint32_t kLanes, class D, class Element, class... S>
ASCENDC_INLINE Pack<D, kLanes> map_pack(Element element, const Pack<S, kLanes>... sources) {
  Pack<D, kLanes> results;
#pragma unroll
  for (uint32_t at = 0; at < kLanes; ++at) results.lanes[at] = narrowed<D>(element(widened(sources.lanes[at])...));
  return results;
}

template <uint32_t kLanes, class T>
ASCENDC_INLINE Pack<T, kLanes> read_pack(const T* source) {
  using Words = Pack<lang::Unsigned<(sizeof(T) * kLanes < 4 ? sizeof(T) * kLanes : 4)>, (sizeof(T) * kLanes + 3) / 4>;
  const Words words = *reinterpret_cast<const Words*>(source);
  return __builtin_bit_cast(Pack<T, kLanes>, words);
}

template <class T>
ASCENDC_INLINE Repeated<T> as_repeats(const T* start, uint32_t lanes) {
  return {reinterpret_cast<uint8_t*>(const_cast<T*>(start)), lang::Strides<T>::dense(lanes)};
}

// For operands that overlap or are not aligned. As on the chip, each repeat is read before it is written.
template <class D, class Element, class... S>
__attribute__((noinline)) void map_by_repeats(D* dst, uint32_t count, Element element, const S*... sources) {
  constexpr uint32_t kLanes = lang::repeat_lanes<D, S...>();
  map_repeats(as_repeats(dst, kLanes), Lanes::counting(count, kLanes), element, as_repeats(sources, kLanes)...);
}

template <class D, class Element, class... S>
ASCENDC_INLINE void map(D* dst, uint32_t count, Element element, const S*... sources) {
  constexpr uint32_t kLanes = lang::repeat_lanes<D, S...>() / 16;
  together([=] {
    const auto is_packed = [](const auto* start) {
      return static_cast<uint32_t>(__cvta_generic_to_shared(start)) % (kLanes * sizeof(*start)) == 0;
    };
    const auto is_plain = [=](const auto* source) {
      const bool is_in_place = sizeof(*source) == sizeof(D) && static_cast<const void*>(source) == dst;
      return is_packed(source) & (is_in_place | !overlap(dst, count * sizeof(D), source, count * sizeof(*source)));
    };
    if (__builtin_expect(!(is_packed(dst) & ... & is_plain(sources)), 0)) {
      return map_by_repeats(dst, count, element, sources...);
    }
    const uint32_t step = team_size() * kLanes, whole = count / step * step;
    const auto map_at = [=](uint32_t at) {
      *reinterpret_cast<Pack<D, kLanes>*>(dst + at) = map_pack<kLanes, D>(element, read_pack<kLanes>(sources + at)...);
    };
    uint32_t at = rank() * kLanes;
    if constexpr (kIsSpecialised) {  // With a count that is known too, these need no test.
#pragma unroll kUnrolling
      for (uint32_t done = 0; done < whole; done += step) map_at(at + done);
      if ((at += whole) >= count) return;
    }
#pragma unroll 1
    for (; at + kLanes <= count; at += step) map_at(at);
#pragma unroll 1
    for (; at < count; ++at) dst[at] = narrowed<D>(element(widened(sources[at])...));
  });
}

template <class T, class Element>
ASCENDC_INLINE void generate(T* dst, uint64_t count, Element element) {
  together([=] {
#pragma unroll 1
    for (uint64_t at = rank(); at < count; at += team_size()) poke<T>(dst + at, element(at));
  });
  if (!__isShared(dst)) sync_scalar_code();  // The scalar code may read it back through a pointer.
}

// 64 running totals and then a tree over them, as on the host, so that both engines give the same bits.
template <class T, class Combine, class Element>
ASCENDC_INLINE float reduce(const T* source, uint32_t count, Combine combine, Element element) {
  return ask_team([=] {
    if (rank() >= kWarp) return 0.f;
    float low = Combine::kIdentity, high = Combine::kIdentity;
    uint32_t at = lane();
#pragma unroll 8
    for (; at + kWarp < count; at += 2 * kWarp) {
      low = combine(low, element(static_cast<float>(widened(source[at]))));
      high = combine(high, element(static_cast<float>(widened(source[at + kWarp]))));
    }
    if (at < count) low = combine(low, element(static_cast<float>(widened(source[at]))));
    return fold_warp<kWarp>(combine(low, high), combine);
  });
}

template <class T, class Matches>
ASCENDC_INLINE uint32_t find(const T* source, uint32_t count, Matches matches) {
  return ask_team([=] {
    uint32_t at = rank();
    while (at < count && !matches(widened(source[at]))) at += team_size();
    return least_of_team(at < count ? at : count);
  });
}

}  // namespace ascendc::engine
