// The primitives that move elements about within UB: gather, rearrange and sort.
#pragma once

#include "vector.h"

namespace ascendc::engine {

// Temporary memory from the device's heap, for scalar code. Retrying is safe: the heap holds many times all of UB, and
// each block frees its memory within one primitive.
template <class T>
struct Scratch {
  ASCENDC_INLINE explicit Scratch(uint32_t count) {
    start = run_once([bytes = count * uint32_t{sizeof(T)}] {
      void* found;
      while ((found = malloc(bytes)) == nullptr) __nanosleep(1000);
      return static_cast<T*>(found);
    });
  }

  ASCENDC_INLINE ~Scratch() {
    wait_for_primitives();
    if (is_leader()) free(start);
  }

  T* start;
};

template <class T>
ASCENDC_INLINE void gather(T* dst, uint32_t count, uint32_t base, const uint32_t* offsets) {
  constexpr uint32_t kLanes = lang::repeat_lanes<T>(), kParts = kLanes / kWarp;
  run_on_workers([=] {
    // The offsets were in range, but an overlapping target may have overwritten them since.
    const auto source_of = [=](uint32_t index) {
      const uint32_t address = base + offsets[index];
      return reinterpret_cast<const T*>(ub() + (address < ub_bytes() ? address : 0));
    };
    bool is_disjoint = !overlap(dst, count * sizeof(T), offsets, count * sizeof(uint32_t));
    for (uint32_t index = rank(); index < count; index += worker_count()) {
      is_disjoint &= !overlap(dst, count * sizeof(T), source_of(index), sizeof(T));
    }
    for_each_repeat((count + kLanes - 1) / kLanes, min_over_workers(is_disjoint), [&](uint32_t repeat) {
      const uint32_t first = repeat * kLanes + lane();
      T gathered[kParts];
#pragma unroll
      for (uint32_t part = 0; part < kParts; ++part) {
        if (first + part * kWarp < count) gathered[part] = load_volatile(source_of(first + part * kWarp));
      }
      __syncwarp();
#pragma unroll
      for (uint32_t part = 0; part < kParts; ++part) {
        if (first + part * kWarp < count) dst[first + part * kWarp] = gathered[part];
      }
    });
  });
}

template <class T, class To, class From>
ASCENDC_INLINE void rearrange_disjoint(uint8_t* dst, To to, uint32_t runs, uint32_t lanes, const uint8_t* source,
                                       From from) {
  run_on_workers([=] {
    const auto move = [&](uint32_t run, uint32_t index) {
      store_unaligned(reinterpret_cast<T*>(dst + to(run)) + index,
                      load_volatile(reinterpret_cast<const T*>(source + from(run, index))));
    };
    bool is_rising = true;
    for (uint32_t run = rank() + 1; run < runs; run += worker_count())
      is_rising &= to(run) >= to(run - 1) + lanes * sizeof(T);
    if (min_over_workers(is_rising)) {
      for (uint32_t index = rank(); index < runs * lanes; index += worker_count()) move(index / lanes, index % lanes);
    } else {  // Runs may overlap, so they are written in order and the later one wins.
      for_each_repeat(runs, /*are_independent=*/false, [&](uint32_t run) {
        for (uint32_t index = lane(); index < lanes; index += kWarp) move(run, index);
      });
    }
  });
}

template <class T, class To, class From>
ASCENDC_INLINE void rearrange(uint8_t* dst, uint32_t dst_bytes, To to, uint32_t runs, uint32_t lanes,
                              const uint8_t* source, uint32_t source_bytes, From from) {
  if constexpr (kMode == Mode::kEffectAnalysis) return;
  if (!overlap(dst, dst_bytes, source, source_bytes)) return rearrange_disjoint<T>(dst, to, runs, lanes, source, from);
  const Scratch<uint8_t> snapshot(source_bytes);
  copy_disjoint</*kIsFromGm=*/false>({snapshot.start, source, 0, 0, source_bytes, 1});
  rearrange_disjoint<T>(dst, to, runs, lanes, snapshot.start, from);
}

// Sorts by counting: each worker finds an element's position as the number of elements that go before it.
template <class T, class Key, class User>
ASCENDC_INLINE void sort_into(uint32_t* positions, const T* source, uint32_t count, Key key, User use) {
  run_on_workers([=] {
    for (uint32_t own = rank(); own < count; own += worker_count()) {
      const uint32_t own_key = key(widened(source[own]));
      uint32_t earlier = 0;
      for (uint32_t other = 0; other < count; ++other) {
        const uint32_t other_key = key(widened(source[other]));
        earlier += other_key > own_key || (other_key == own_key && other < own);
      }
      positions[earlier] = own;
    }
  });
  use([=](uint32_t order) { return positions[order]; });
}

template <class T, class Key, class User>
ASCENDC_INLINE void sort(const T* source, uint32_t count, Key key, User use) {
  constexpr uint32_t kFew = 128;
  static __shared__ uint32_t few_positions[kFew];
  if (kMode == Mode::kEffectAnalysis || count <= kFew) return sort_into(few_positions, source, count, key, use);
  const Scratch<uint32_t> positions(count);
  sort_into(positions.start, source, count, key, use);
}

}  // namespace ascendc::engine
