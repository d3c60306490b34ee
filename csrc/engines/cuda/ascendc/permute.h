// The primitives that move elements about within UB. Where they need scratch space, it is on the device's heap.
#pragma once

#include "vector.h"

namespace ascendc::engine {

// In scalar code. The heap holds many times all of UB, and each block gives its part back within one call.
class Scratch {
 public:
  ASCENDC_INLINE explicit Scratch(uint32_t bytes) {
    start_ = once([=] {
      void* found;
      while ((found = malloc(bytes)) == nullptr) __nanosleep(1000);
      return found;
    });
  }

  ASCENDC_INLINE ~Scratch() {
    wait_for_primitives();
    if (is_spokesman()) free(start_);
  }

  template <class T>
  ASCENDC_INLINE T* as() const {
    return static_cast<T*>(start_);
  }

 private:
  void* start_;
};

// As on the chip, each repeat is read before it is written.
template <class T>
ASCENDC_INLINE void gather(T* dst, uint32_t count, uint32_t base, const uint32_t* offsets) {
  constexpr uint32_t kLanes = lang::repeat_lanes<T>(), kParts = kLanes / kWarp;
  together([=] {
    // The offsets were in range, but an overlapping target may have overwritten them since.
    const auto source_of = [=](uint32_t at) {
      const uint32_t address = base + offsets[at];
      return reinterpret_cast<const T*>(ub() + (address < ub_bytes() ? address : 0));
    };
    bool is_apart = !overlap(dst, count * sizeof(T), offsets, count * sizeof(uint32_t));
    for (uint32_t at = rank(); at < count; at += team_size()) {
      is_apart &= !overlap(dst, count * sizeof(T), source_of(at), sizeof(T));
    }
    for_each_repeat((count + kLanes - 1) / kLanes, least_of_team(is_apart), [&](uint32_t repeat) {
      const uint32_t first = repeat * kLanes + lane();
      T gathered[kParts];
#pragma unroll
      for (uint32_t part = 0; part < kParts; ++part) {
        if (first + part * kWarp < count) gathered[part] = peek(source_of(first + part * kWarp));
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
ASCENDC_INLINE void rearrange_apart(uint8_t* dst, To to, uint32_t runs, uint32_t lanes, const uint8_t* source,
                                    From from) {
  together([=] {
    const auto move = [&](uint32_t run, uint32_t at) {
      poke(reinterpret_cast<T*>(dst + to(run)) + at, peek(reinterpret_cast<const T*>(source + from(run, at))));
    };
    bool is_rising = true;
    for (uint32_t run = rank() + 1; run < runs; run += team_size())
      is_rising &= to(run) >= to(run - 1) + lanes * sizeof(T);
    if (least_of_team(is_rising)) {
      for (uint32_t at = rank(); at < runs * lanes; at += team_size()) move(at / lanes, at % lanes);
    } else {  // Runs may overlap, and then the later one stays.
      for_each_repeat(runs, /*are_independent=*/false, [&](uint32_t run) {
        for (uint32_t at = lane(); at < lanes; at += kWarp) move(run, at);
      });
    }
  });
}

template <class T, class To, class From>
ASCENDC_INLINE void rearrange(uint8_t* dst, uint32_t dst_bytes, To to, uint32_t runs, uint32_t lanes,
                              const uint8_t* source, uint32_t source_bytes, From from) {
  if constexpr (kMode == Mode::kProbe) return;
  if (!overlap(dst, dst_bytes, source, source_bytes)) return rearrange_apart<T>(dst, to, runs, lanes, source, from);
  const Scratch snapshot(source_bytes);
  copy_from_ub({snapshot.as<uint8_t>(), source, 0, 0, source_bytes, 1});
  rearrange_apart<T>(dst, to, runs, lanes, snapshot.as<uint8_t>(), from);
}

// An element's rank is the number of those that go before it.
template <class T, class Key, class User>
ASCENDC_INLINE void sort_into(uint32_t* positions, const T* source, uint32_t count, Key key, User use) {
  together([=] {
    for (uint32_t own = rank(); own < count; own += team_size()) {
      const uint32_t own_key = key(widened(source[own]));
      uint32_t earlier = 0;
      for (uint32_t other = 0; other < count; ++other) {
        const uint32_t other_key = key(widened(source[other]));
        earlier += other_key > own_key || (other_key == own_key && other < own);
      }
      positions[earlier] = own;
    }
  });
  use([=](uint32_t place) { return positions[place]; });
}

template <class T, class Key, class User>
ASCENDC_INLINE void sort(const T* source, uint32_t count, Key key, User use) {
  constexpr uint32_t kFew = 128;
  static __shared__ uint32_t few_positions[kFew];
  if (kMode == Mode::kProbe || count <= kFew) return sort_into(few_positions, source, count, key, use);
  const Scratch positions(count * sizeof(uint32_t));
  sort_into(positions.as<uint32_t>(), source, count, key, use);
}

}  // namespace ascendc::engine
