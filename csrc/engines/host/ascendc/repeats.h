// The primitives that take strides and a mask, and work one 256-byte repeat at a time. Where a repeat's lanes are not
// contiguous, they are gathered into a Register, or scattered from one.
#pragma once

#include "copy.h"
#include "vector.h"

namespace ascendc::engine {

// The lanes of one repeat. `read` takes whole 32-byte blocks, which is safe because UB is followed by padding.
template <class T, uint32_t kLanes>
struct Register {
  static constexpr uint32_t kBlockLanes = lang::kBlockLanes<T>;

  Register() {}  // Leaves the lanes uninitialised.

  // Returns the first `end` lanes: in place, or copied if they are strided or the target at `written` overlaps them.
  ASCENDC_INLINE const T* read(Repeated<T> source, uint32_t repeat, uint32_t end, const uint8_t* written,
                               bool is_same_width) {
    const uint8_t* const start = source.start + uint64_t{repeat} * source.strides.repeat;
    const bool is_disjoint = static_cast<uintptr_t>(start - written + lang::kRepeatBytes) >= 2 * lang::kRepeatBytes;
    if (source.strides.block == kBlockBytes && (is_disjoint || (is_same_width && start == written))) {
      return reinterpret_cast<const T*>(start);
    }
    for (uint32_t block = 0; block * kBlockLanes < end; ++block) {
      __builtin_memcpy(static_cast<void*>(lanes + block * kBlockLanes), start + block * source.strides.block,
                       kBlockBytes);
    }
    return lanes;
  }

  ASCENDC_INLINE T* output_for(Repeated<T> target, uint32_t repeat, Mask mask) {
    if (target.strides.block != kBlockBytes || !lang::has_no_gaps(mask)) return lanes;
    return reinterpret_cast<T*>(target.start + uint64_t{repeat} * target.strides.repeat);
  }

  __attribute__((noinline)) void write(Repeated<T> target, uint32_t repeat, Mask mask) const {
    constexpr uint32_t kAll = lang::first_lanes(kBlockLanes);
    for (uint32_t first = 0; mask != 0; first += kBlockLanes, mask >>= kBlockLanes) {
      T* const block = reinterpret_cast<T*>(target.start + target.strides.offset(repeat, first));
      if ((mask & kAll) == kAll) {
        __builtin_memcpy(static_cast<void*>(block), lanes + first, kBlockBytes);
        continue;
      }
      for (uint32_t on = mask & kAll; on != 0; on &= on - 1) {
        store(block + __builtin_ctz(on), lanes[first + __builtin_ctz(on)]);
      }
    }
  }

  alignas(64) T lanes[kLanes];
};

// Holds one byte for each bit of an operand, and converts eight at a time.
template <uint32_t kLanes>
struct Register<lang::Bit, kLanes> {
  Register() {}

  ASCENDC_INLINE const uint8_t* read(Repeated<lang::Bit> source, uint32_t repeat, uint32_t, const uint8_t*, bool) {
    const uint8_t* const bits = source.start + uint64_t{repeat} * source.strides.repeat;
    for (uint32_t byte = 0; byte < kLanes / 8; ++byte) {
      store(reinterpret_cast<uint64_t*>(lanes) + byte, (bits[byte] * 0x0101010101010101u) & 0x8040201008040201u);
    }
    return lanes;
  }

  ASCENDC_INLINE uint8_t* output_for(Repeated<lang::Bit>, uint32_t, Mask) { return lanes; }

  // The mask has every lane on, and each lane holds 0 or 1.
  ASCENDC_INLINE void write(Repeated<lang::Bit> target, uint32_t repeat, Mask) const {
    uint8_t* const bits = target.start + uint64_t{repeat} * target.strides.repeat;
    for (uint32_t byte = 0; byte < kLanes / 8; ++byte) {
      bits[byte] = load(reinterpret_cast<const uint64_t*>(lanes) + byte) * 0x0102040810204080u >> 56;
    }
  }

  alignas(64) uint8_t lanes[kLanes];
};

template <class D, class Element, class... S>
void map(Repeated<D> dst, const Lanes& lanes, Element element, Repeated<S>... sources) {
  constexpr uint32_t kLanes = lang::repeat_lanes<D, S...>();
  for (uint32_t repeat = 0; repeat < lanes.repeats; ++repeat) {
    const Mask mask = lanes.of(repeat);
    const uint32_t end = lang::end_of(mask);
    if (end == 0) continue;  // With no lane on, the operands were not checked against UB.
    Register<D, kLanes> out;
    auto* const output = out.output_for(dst, repeat, mask);
    [[maybe_unused]] const uint8_t* const written = reinterpret_cast<const uint8_t*>(output);
    map_in_order(nullptr, output, end, element,
                 Register<S, kLanes>().read(sources, repeat, end, written, sizeof(S) == sizeof(D))...);
    if (output == out.lanes) out.write(dst, repeat, mask);
  }
}

template <uint32_t kGroup, class T, class Combine, class Result>
__attribute__((flatten)) void reduce_groups(uint8_t* dst, uint32_t pitch, const Lanes& lanes, Combine combine,
                                            Result result, Repeated<T> source) {
  constexpr uint32_t kLanes = lang::repeat_lanes<T>();
  using R = decltype(result(0.f, 0));
  for (uint32_t repeat = 0; repeat < lanes.repeats; ++repeat) {
    const Mask mask = lanes.of(repeat);
    const uint32_t end = lang::end_of(mask);
    alignas(64) float values[kLanes];
    for (float& value : values) value = Combine::kIdentity;
    map_in_order(
        nullptr, values, end, [](float x) { return x; },
        Register<T, kLanes>().read(source, repeat, end, nullptr, false));
    for (Mask off = ~mask & lang::first_lanes(end); off != 0; off &= off - 1) {
      values[lang::end_of(off & -off) - 1] = Combine::kIdentity;
    }
    for (uint32_t first = 0; first < end; first += kGroup) {
      const Mask on = mask >> first & lang::first_lanes(kGroup);
      if (on == 0) continue;
      const float total = fold<kGroup>(values + first, combine);
      uint32_t found = 0;  // The search is dead code unless the result has an index.
      for (uint32_t lane = kGroup; lane-- > 0;) {
        const float value = values[first + lane];
        if ((value == total || value != value) && (on >> lane & 1) != 0) found = lane;
      }
      store(reinterpret_cast<R*>(dst + uint64_t{repeat} * pitch) + first / kGroup, result(total, found));
    }
  }
}

}  // namespace ascendc::engine
