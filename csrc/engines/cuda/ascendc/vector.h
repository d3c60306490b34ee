// The primitives over `count` contiguous elements, for a UB in shared memory. Each worker takes one pack at a time,
// which in `map` is 16 bytes of the widest operand.
#pragma once

#include "repeats.h"
#include "tree.h"

namespace ascendc::engine {

// The slow path of `map`, for operands that overlap or are not aligned.
template <class D, class Element, class... S>
__attribute__((noinline)) void map_by_repeats(D* dst, uint32_t count, Element element, const S*... sources) {
  constexpr uint32_t kLanes = lang::repeat_lanes<D, S...>();
  map_repeats(Repeated<D>{(uint8_t*)dst, lang::Strides<D>::dense(kLanes)}, Lanes::counting(count, kLanes), element,
              Repeated<S>{(uint8_t*)sources, lang::Strides<S>::dense(kLanes)}...);
}

template <class D, class Element, class... S>
ASCENDC_INLINE void map(D* dst, uint32_t count, Element element, const S*... sources) {
  constexpr uint32_t kLanes = lang::repeat_lanes<D, S...>() / 16;
  run_on_workers([=] {
    const auto is_packed = [](const auto* start) {
      return static_cast<uint32_t>(__cvta_generic_to_shared(start)) % (kLanes * sizeof(*start)) == 0;
    };
    const auto is_simple = [=](const auto* source) {
      const bool is_in_place = sizeof(*source) == sizeof(D) && static_cast<const void*>(source) == dst;
      return is_packed(source) & (is_in_place | !overlap(dst, count * sizeof(D), source, count * sizeof(*source)));
    };
    if (__builtin_expect(!(is_packed(dst) & ... & is_simple(sources)), 0)) {
      return map_by_repeats(dst, count, element, sources...);
    }
    const uint32_t step = worker_count() * kLanes, whole = count / step * step;
    const auto map_at = [=](uint32_t index) {
      *reinterpret_cast<Pack<D, kLanes>*>(dst + index) =
          map_pack<kLanes, D>(element, read_pack<kLanes>(sources + index)...);
    };
    uint32_t index = rank() * kLanes;
    if constexpr (kIsSpecialised) {  // If the count is a constant too, these steps need no bounds test.
#pragma unroll kUnrolling
      for (uint32_t done = 0; done < whole; done += step) map_at(index + done);
      if ((index += whole) >= count) return;
    }
#pragma unroll 1
    for (; index + kLanes <= count; index += step) map_at(index);
#pragma unroll 1
    for (; index < count; ++index) dst[index] = narrowed<D>(element(widened(sources[index])...));
  });
}

template <class T, class Element>
ASCENDC_INLINE void generate(T* dst, uint64_t count, Element element) {
  annotate_cube_work();
  run_on_workers([=] {
#pragma unroll 1
    for (uint64_t index = rank(); index < count; index += worker_count())
      store_unaligned<T>(dst + index, element(index));
  });
  if (!__isShared(dst)) sync_scalar_code();  // The scalar code may read it back through a pointer.
}

template <class T, class Combine, class Element>
ASCENDC_INLINE float reduce(const T* source, uint32_t count, Combine combine, Element element) {
  constexpr uint32_t kLanes = 8, kWarpLanes = kLanes * kWarp, kMaxPartials = 512;
  static_assert(ub_capacity() / sizeof(T) <= kMaxPartials * kWarpLanes);
  return run_and_broadcast([=] {
    static __shared__ float partials[kMaxPartials];
    const bool is_packed = static_cast<uint32_t>(__cvta_generic_to_shared(source)) % (kLanes * sizeof(T)) == 0;
    const auto value_of = [=](T stored) { return element(static_cast<float>(widened(stored))); };
#pragma unroll 1
    for (uint32_t first = rank() * kLanes; first - lane() * kLanes < count; first += worker_count() * kLanes) {
      float total;
      if (is_packed && first + kLanes <= count) {
        const Pack<T, kLanes> pack = read_pack<kLanes>(source + first);
        total = tree::reduce_thread<kLanes>(combine, [&](uint32_t index) { return value_of(pack.lanes[index]); });
      } else {
        const auto value_at = [=](uint32_t index) {
          return index < count ? value_of(source[index]) : +Combine::kIdentity;
        };
        total = tree::reduce_thread<kLanes>(combine, value_at, first);
      }
      total = tree::reduce_warp(combine, total);
      if (lane() == 0) partials[first / kWarpLanes] = total;
    }
    sync_workers();
    return rank() < kWarp ? tree::reduce_partials(combine, partials, (count + kWarpLanes - 1) / kWarpLanes) : 0.f;
  });
}

template <class T, class Matches>
ASCENDC_INLINE uint32_t find(const T* source, uint32_t count, Matches matches) {
  return run_and_broadcast([=] {
    uint32_t index = rank();
    while (index < count && !matches(widened(source[index]))) index += worker_count();
    return min_over_workers(index < count ? index : count);
  });
}

}  // namespace ascendc::engine
