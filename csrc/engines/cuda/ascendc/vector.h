// The primitives over so many elements in a row. Each thread takes 16 bytes of the widest operand at a time.
#pragma once

#include "repeats.h"
#include "tree.h"

namespace ascendc::engine {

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

template <class T, class Combine, class Element>
ASCENDC_INLINE float reduce(const T* source, uint32_t count, Combine combine, Element element) {
  constexpr uint32_t kLanes = 8, kWarpLanes = kLanes * kWarp, kMostPartials = 512;
  static_assert(ub_capacity() / sizeof(T) <= kMostPartials * kWarpLanes);
  return ask_team([=] {
    static __shared__ tree::Partials<kMostPartials> partials;
    const bool is_packed = static_cast<uint32_t>(__cvta_generic_to_shared(source)) % (kLanes * sizeof(T)) == 0;
    const auto value_of = [=](T stored) { return element(static_cast<float>(widened(stored))); };
#pragma unroll 1
    for (uint32_t first = rank() * kLanes; first - lane() * kLanes < count; first += team_size() * kLanes) {
      float total;
      if (is_packed && first + kLanes <= count) {
        const Pack<T, kLanes> pack = read_pack<kLanes>(source + first);
        total = tree::of_thread<kLanes>(combine, [&](uint32_t at) { return value_of(pack.lanes[at]); });
      } else {
        const auto value_at = [=](uint32_t at) { return at < count ? value_of(source[at]) : +Combine::kIdentity; };
        total = tree::of_thread<kLanes>(combine, value_at, first);
      }
      total = tree::of_warp(combine, total);
      if (lane() == 0) partials.totals[first / kWarpLanes] = total;
    }
    sync_team();
    return rank() < kWarp ? tree::of_partials(combine, partials, (count + kWarpLanes - 1) / kWarpLanes) : 0.f;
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
