// Vector primitives, as loops that the compiler turns into SIMD for whichever instruction set it was given.
#pragma once

#include <ascendc/numbers.h>

// A target is either exactly a source or clear of it, and the compiler cannot know.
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

#ifdef __F16C__
// Compilers do not find the half conversion instructions by themselves, so halves pass through a strip of floats.
inline constexpr size_t kStrip = 256;
// Vector extensions, since <immintrin.h> would double a kernel's build time.
typedef float Floats __attribute__((vector_size(32), aligned(4)));
typedef short Halves __attribute__((vector_size(16), aligned(2)));

template <class T>
struct Strip {
  ASCENDC_INLINE const T* read(const T* source, size_t) { return source; }
  ASCENDC_INLINE T* room_for(T* target) { return target; }
  ASCENDC_INLINE void write(T*, size_t) {}
};

template <>
struct Strip<half> {
  Strip() {}  // Leaves the floats uninitialised.

  ASCENDC_INLINE const float* read(const half* source, size_t count) {
    size_t lane = 0;
    for (; lane + 8 <= count; lane += 8) {
      *reinterpret_cast<Floats*>(floats + lane) =
          __builtin_ia32_vcvtph2ps256(*reinterpret_cast<const Halves*>(source + lane));
    }
    for (size_t rest = 0; rest < count % 8; ++rest) floats[lane + rest] = source[lane + rest];
    return floats;
  }

  ASCENDC_INLINE float* room_for(half*) { return floats; }

  ASCENDC_INLINE void write(half* target, size_t count) {
    size_t lane = 0;
    for (; lane + 8 <= count; lane += 8) {
      *reinterpret_cast<Halves*>(target + lane) =
          __builtin_ia32_vcvtps2ph256(*reinterpret_cast<Floats*>(floats + lane), 0);
    }
    for (size_t rest = 0; rest < count % 8; ++rest) target[lane + rest] = floats[lane + rest];
  }

  alignas(64) float floats[kStrip];
};
#endif

template <class D, class Element, class... S>
__attribute__((flatten)) void map(D* dst, size_t count, Element element, const S*... sources) {
#ifdef __F16C__
  if constexpr (lang::kIsOneOf<half, D, S...>) {
    for (size_t start = 0; start < count; start += kStrip) {
      const size_t lanes = count - start < kStrip ? count - start : kStrip;
      Strip<D> out;
      map_lanes(out.room_for(dst + start), lanes, element, Strip<S>().read(sources + start, lanes)...);
      out.write(dst + start, lanes);
    }
    return;
  }
#endif
  map_lanes(dst, count, element, sources...);
}

template <class T, class Element>
void generate(T* dst, size_t count, Element element) {
  for (uint32_t lane = 0; lane < count; ++lane) dst[lane] = element(lane);
}

// 64 running totals, then a tree over them. The number is fixed so that every instruction set adds in the same order.
template <class T, class Combine>
__attribute__((flatten)) lang::Wide<T> reduce(const T* source, size_t count, lang::Wide<T> identity, Combine combine) {
  constexpr size_t kTotals = 64;
  lang::Wide<T> totals[kTotals];
  for (auto& total : totals) total = identity;
  size_t start = 0;
  for (; start + kTotals <= count; start += kTotals) map_lanes(totals, kTotals, combine, totals, source + start);
  map_lanes(totals, count - start, combine, totals, source + start);
#pragma GCC unroll 6
  for (size_t width = kTotals / 2; width > 0; width /= 2) map_lanes(totals, width, combine, totals, totals + width);
  return totals[0];
}

template <class T, class Matches>
uint32_t find(const T* source, size_t count, Matches matches) {
  for (uint32_t lane = 0; lane < count; ++lane) {
    if (matches(lang::widen(source[lane]))) return lane;
  }
  return 0;
}

}  // namespace ascendc::engine
