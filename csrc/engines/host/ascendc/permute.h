// The primitives that move elements about within UB. Their scratch space is the stack, since UB is small.
#pragma once

#include "copy.h"
#include "vector.h"

namespace ascendc::engine {

template <class T>
void gather(T* dst, size_t count, uint32_t base, const uint32_t* offsets) {
  constexpr size_t kLanes = lang::repeat_lanes<T>();
  const uint8_t* const memory = ub();
  flush(memory, ub_bytes());
  for (size_t first = 0; first < count; first += kLanes) {
    const size_t lanes = count - first < kLanes ? count - first : kLanes;
    T gathered[kLanes];
    for (size_t lane = 0; lane < lanes; ++lane) {
      // The offsets were in range, but an overlapping target may have overwritten them since.
      const uint32_t address = base + load(offsets + first + lane);
      gathered[lane] = load(reinterpret_cast<const T*>(memory + (address < ub_bytes() ? address : 0)));
    }
    __builtin_memcpy(dst + first, gathered, lanes * sizeof(T));
  }
}

template <class T, class To, class From>
ASCENDC_INLINE void rearrange_disjoint(uint8_t* __restrict dst, To to, size_t runs, size_t lanes,
                                       const uint8_t* __restrict source, From from) {
  for (size_t run = 0; run < runs; ++run) {
    T* const target = reinterpret_cast<T*>(dst + to(run));
    for (size_t lane = 0; lane < lanes; ++lane) {
      store(target + lane, load(reinterpret_cast<const T*>(source + from(run, lane))));
    }
  }
}

template <class T, class To, class From>
__attribute__((noinline, flatten)) void rearrange(uint8_t* dst, size_t dst_bytes, To to, uint32_t runs, uint32_t lanes,
                                                  const uint8_t* source, size_t source_bytes, From from) {
  if (dst < source + source_bytes && source < dst + dst_bytes) {
    void* const snapshot = __builtin_alloca(source_bytes);
    source = static_cast<const uint8_t*>(__builtin_memcpy(snapshot, source, source_bytes));
  }
  rearrange_disjoint<T>(dst, to, runs, lanes, source, from);
}

// An ascending merge sort. Returns whichever of the two arrays holds the result.
__attribute__((noinline)) inline const uint64_t* sort_words(uint64_t* words, uint64_t* spare, size_t count) {
  for (size_t width = 1; width < count; width *= 2) {
    for (size_t start = 0; start < count; start += 2 * width) {
      const size_t middle = start + width < count ? start + width : count;
      const size_t end = middle + width < count ? middle + width : count;
      for (size_t out = start, left = start, right = middle; out < end; ++out) {
        const bool takes_left = right == end || (left < middle && words[left] < words[right]);
        spare[out] = words[takes_left ? left++ : right++];
      }
    }
    uint64_t* const sorted = spare;
    spare = words;
    words = sorted;
  }
  return words;
}

template <class T, class Key, class User>
__attribute__((noinline)) void sort(const T* source, size_t count, Key key, User use) {
  uint64_t* const words = static_cast<uint64_t*>(__builtin_alloca(2 * count * sizeof(uint64_t)));
  for (size_t lane = 0; lane < count; ++lane)
    words[lane] = uint64_t{~key(lang::widen(load(source + lane)))} << 32 | lane;
  use([sorted = sort_words(words, words + count, count)](uint32_t rank) {
    return static_cast<uint32_t>(sorted[rank]);
  });
}

}  // namespace ascendc::engine
