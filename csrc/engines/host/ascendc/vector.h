// Vector primitives, as loops that the compiler turns into SIMD for whichever instruction set it was given.
#pragma once

#include "conversions.h"
#include "core.h"

// `map` ensures that no lane is written before it is read, which the compiler cannot prove for itself.
#if defined(__clang__)
#define ASCENDC_INDEPENDENT_LANES _Pragma("clang loop vectorize(assume_safety)")
#else
#define ASCENDC_INDEPENDENT_LANES _Pragma("GCC ivdep")
#endif

namespace ascendc::engine {

template <class D, class Element, class... S>
ASCENDC_INLINE void map_lanes(D* dst, size_t count, Element element, const S*... sources) {
  ASCENDC_INDEPENDENT_LANES
  for (size_t lane = 0; lane < count; ++lane) dst[lane] = static_cast<D>(element(lang::widen(sources[lane])...));
}

template <class D, class IsFast, class Fast, class Slow, class S>
ASCENDC_INLINE void map_lanes(D* dst, size_t count, element::WithFastPath<IsFast, Fast, Slow> element,
                              const S* source) {
  uint32_t slow = 0;
  for (size_t lane = 0; lane < count; ++lane) slow += !element.is_fast(lang::widen(source[lane]));
  if (slow == 0) return map_lanes(dst, count, element.fast, source);
  map_lanes(dst, count, [element](float x) { return element(x); }, source);
}

// `count` is at most kStrip.
template <class D, class Element, class... S>
ASCENDC_INLINE void map_strip(D* dst, size_t count, Element element, const S*... sources) {
  Strip<D> out;
  map_lanes(out.output_for(dst), count, element, Strip<S>().read(sources, count)...);
  out.write(dst, count);
}

template <class D, class Element, class... S>
__attribute__((noinline, flatten)) void map_in_order(Streamer* streamer, D* dst, size_t count, Element element,
                                                     const S*... sources) {
  size_t start = 0;
  for (Streamer::Prefetcher prefetcher(streamer); start + kStrip <= count; start += kStrip) {
    prefetcher.step();
    map_strip(dst + start, kStrip, element, sources + start...);
  }
  if (start < count) map_strip(dst + start, count % kStrip, element, sources + start...);
}

// `map` while copies are deferred. It defers a cast from bfloat16 too, and reads the result of such a cast from its
// bfloat16 source. To limit the instantiations, it does so only for all operands, or for the second of two.
template <class D, class Element, class... S>
ASCENDC_INLINE void map_with_deferred(Core& core, D* dst, size_t count, Element element, const S*... sources) {
  const Bytes written = Bytes::of(dst, count);
  const auto run = [&](const auto*... found) __attribute__((always_inline)) {
    if ((... || !found)) return false;
    if constexpr (std::is_same_v<void(Element, D, S...), void(element::Same, float, bfloat16_t)>) {
      if (core.deferred.defer_cast(dst, found..., count, /*is_in_ub=*/(found == sources)...)) return true;
    }
    core.deferred.overwrite(written);
    map_in_order(&core.streamer, dst, count, element, found...);
    return true;
  };
  if constexpr (sizeof...(S) > 0 && std::is_same_v<D, float> && (... && std::is_same_v<S, float>)) {
    if (run(core.deferred.narrow_source_of(sources, count, written)...)) return;
    if constexpr (sizeof...(S) == 2) {  // The second is often a weight, which then takes half as much cache.
      const float* const pair[] = {sources...};
      const bfloat16_t* const second = core.deferred.narrow_source_of(pair[1], count, written);
      if (second != nullptr && run(core.deferred.source_of(pair[0], count), second)) return;
    }
  }
  run(core.deferred.source_of(sources, count)...);
}

template <class T>
struct RepeatCopy {
  RepeatCopy(const T* source, size_t count) { __builtin_memcpy(static_cast<void*>(lanes), source, count * sizeof(T)); }

  T lanes[lang::repeat_lanes<T>()];
};

// Reading each repeat before writing it matters only if the target overlaps a later part of a source.
template <class D, class Element, class... S>
__attribute__((noinline)) void map(D* dst, size_t count, Element element, const S*... sources) {
  const auto is_overtaken = [=](const auto* source) {
    const void *const begin = source, *const end = source + count;
    return dst < end && begin < dst + count && (dst > begin || dst + count > end);
  };
  if (__builtin_expect(!(is_overtaken(sources) || ...), 1)) {
    Core& core = *current_core;
    return core.deferred.is_empty() ? map_in_order(streamer(), dst, count, element, sources...)
                                    : map_with_deferred(core, dst, count, element, sources...);
  }
  flush(ub(), ub_bytes());
  constexpr size_t kLanes = lang::repeat_lanes<D, S...>();
  for (size_t start = 0; start < count; start += kLanes) {
    const size_t lanes = count - start < kLanes ? count - start : kLanes;
    map_in_order(nullptr, dst + start, lanes, element, RepeatCopy<S>(sources + start, lanes).lanes...);
  }
}

template <class T, class Element>
__attribute__((noinline, flatten)) void generate(T* dst, uint64_t count, Element element) {
  for (size_t lane = 0; lane < count; ++lane) dst[lane] = element(lane);
}

// Combines the two halves of the values, until one is left.
template <size_t kCount, class Combine>
ASCENDC_INLINE float fold(const float* values, Combine combine) {
  if constexpr (kCount == 1) {
    return values[0];
  } else {
    float halved[kCount / 2];
    map_lanes(halved, kCount / 2, combine, values, values + kCount / 2);
    return fold<kCount / 2>(halved, combine);
  }
}

// 64 running totals, then a tree over them. The number is fixed so that every instruction set adds in the same order.
template <class T, class Combine, class Element>
__attribute__((noinline, flatten)) float reduce_in_order(const T* source, size_t count, Combine combine,
                                                         Element element) {
  constexpr size_t kTotals = 64;
  const auto add = [=](float total, float x) { return combine(total, element(x)); };
  float totals[kTotals];
  for (auto& total : totals) total = Combine::kIdentity;
  size_t start = 0;
  for (Streamer::Prefetcher prefetcher(streamer()); start + kTotals <= count; start += kTotals) {
    if (start % kStrip == 0) prefetcher.step();
    map_lanes(totals, kTotals, add, totals, source + start);
  }
  if (start == count) return fold<kTotals>(totals, combine);
  float with_rest[kTotals];  // A second array, since one that is indexed at run time cannot stay in registers.
  __builtin_memcpy(with_rest, totals, sizeof(totals));
  map_lanes(with_rest, count - start, add, with_rest, source + start);
  return fold<kTotals>(with_rest, combine);
}

template <class T, class Combine, class Element>
__attribute__((noinline)) float reduce(const T* source, size_t count, Combine combine, Element element) {
  DeferredCopies& deferred = current_core->deferred;
  if constexpr (std::is_same_v<T, float>) {
    if (const auto* narrow = deferred.narrow_source_of(source, count))
      return reduce_in_order(narrow, count, combine, element);
  }
  return reduce_in_order(deferred.source_of(source, count), count, combine, element);
}

template <class T, class Matches>
uint32_t find(const T* source, size_t count, Matches matches) {
  uint32_t lane = 0;
  while (lane < count && !matches(lang::widen(source[lane]))) ++lane;
  return lane;
}

}  // namespace ascendc::engine
