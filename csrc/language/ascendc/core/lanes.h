// How a vector instruction addresses UB: in repeats of 256 bytes, each of eight blocks, under a mask of lanes.
#pragma once

#include "numbers.h"

namespace ascendc::lang {

inline constexpr uint32_t kBlockBytes = 32;
inline constexpr uint32_t kRepeatBytes = 256;

template <class T>
inline constexpr uint32_t kBlockLanes = 8 * kBlockBytes / kElementBits<T>;

// The widest operand decides how many lanes a repeat has.
template <class... Operands>
constexpr uint32_t repeat_lanes() {
  uint32_t widest = 16;
  ((widest = kElementBits<Operands> > widest ? kElementBits<Operands> : widest), ...);
  return 8 * kRepeatBytes / widest;
}

// Bit i switches lane i on.
using Mask = __uint128_t;

constexpr Mask first_lanes(uint64_t count) { return count >= 128 ? ~Mask{0} : (Mask{1} << count) - 1; }
constexpr bool has_no_gaps(Mask mask) { return (mask & (mask + 1)) == 0; }

// One past the last lane that is on.
constexpr uint32_t end_of(Mask mask) {
  const uint64_t high = mask >> 64, low = mask;
  return high != 0 ? 128 - __builtin_clzll(high) : low != 0 ? 64 - __builtin_clzll(low) : 0;
}

// The lanes that one instruction works on. Only in counter mode does the last repeat have a mask of its own.
struct Lanes {
  static constexpr Lanes counting(uint32_t count, uint32_t per_repeat) {
    const uint32_t rest = count % per_repeat;
    return {count / per_repeat + (rest != 0), first_lanes(per_repeat), first_lanes(rest != 0 ? rest : per_repeat)};
  }

  constexpr Mask of(uint32_t repeat) const { return repeat + 1 == repeats ? last : mask; }

  // Calls visit(repeat, first lane, count) for each run of neighbouring lanes. None crosses a multiple of `boundary`.
  template <class Visit>
  void for_each_run(uint32_t boundary, Visit visit) const {
    for (uint32_t repeat = 0; repeat < repeats; ++repeat) {
      for (Mask left = of(repeat); left != 0;) {
        const uint32_t first = end_of(left & -left) - 1;
        const uint32_t limit = (first / boundary + 1) * boundary;
        const Mask run = left & ~(left + (left & -left)) & first_lanes(limit);
        visit(repeat, first, end_of(run) - first);
        left &= ~run;
      }
    }
  }

  uint32_t repeats;
  Mask mask, last;
};

// The bytes from the start of one block, and of one repeat, to the start of the next.
template <class T>
struct Strides {
  static constexpr Strides dense(uint32_t lanes) { return {kBlockBytes, lanes * kElementBits<T> / 8}; }

  constexpr uint64_t offset(uint64_t repeat_index, uint32_t lane) const {
    return repeat_index * repeat + lane / kBlockLanes<T> * block + lane % kBlockLanes<T> * kElementBits<T> / 8;
  }

  // One past the last byte that these lanes reach.
  constexpr uint64_t span(const Lanes& lanes) const {
    const auto reach = [this](uint32_t repeat_index, uint32_t end) -> uint64_t {
      if (end == 0) return 0;
      if (block == 0 && end > kBlockLanes<T>) end = kBlockLanes<T>;
      return offset(repeat_index, end - 1) + (kElementBits<T> + 7) / 8;
    };
    const uint64_t last = lanes.repeats < 1 ? 0 : reach(lanes.repeats - 1, end_of(lanes.last));
    const uint64_t before = lanes.repeats < 2 ? 0 : reach(lanes.repeats - 2, end_of(lanes.mask));
    return last > before ? last : before;
  }

  // How many lanes at most lie side by side in memory.
  constexpr uint32_t run_lanes() const { return block == kBlockBytes ? 128 : kBlockLanes<T>; }

  uint32_t block, repeat;
};

// An operand of repeats, as an engine receives it.
template <class T>
struct Repeated {
  uint8_t* start;
  Strides<T> strides;
};

// What one call leaves behind in a core for a later one. The engine supplies the cells, which are read and assigned
// whole. Each has a type, the integer that it starts as, and a number of its own.
template <template <class, int, int> class StateField>
struct Registers {
  StateField<Mask, -1, 0> mask;
  StateField<bool, 0, 1> counts_lanes;  // Counter mode, in which `mask` is a number of lanes.
  StateField<bool, 0, 2> has_dequantisation_scale;
  StateField<uint32_t, 0, 3> dequantisation_scale;  // A float's bits.
  StateField<uint64_t, 0, 4> merged;       // How many records the last MrgSort took from each list, in 16 bits each.
  StateField<int64_t, -1, 5> accumulator;  // The bits of the last ReduceSum, or -1.
  // Buffers that were freed through a queue not their own, until that takes them back: 16 bits for each, which hold
  // one more than its first block's number.
  StateField<__uint128_t, 0, 6> strays;
  StateField<uint16_t, 0, 7> paired_flags;  // One bit per core-to-core flag that was last set for a pair of cores.
};

}  // namespace ascendc::lang
