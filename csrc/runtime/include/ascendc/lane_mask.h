// Which lanes a vector instruction works on. The instruction runs in repeats of 256 bytes, each made of eight blocks.
// A lane is one element of a repeat, and a mask switches lanes on and off.
#pragma once

#include <stdint.h>

namespace ascendc::lang {

inline constexpr uint32_t kBlockBytes = 32;
inline constexpr uint32_t kRepeatBytes = 256;

// Bit i switches lane i on.
using Mask = __uint128_t;

constexpr Mask first_lanes(uint64_t count) { return count >= 128 ? ~Mask{0} : (Mask{1} << count) - 1; }
constexpr bool has_no_gaps(Mask mask) { return (mask & (mask + 1)) == 0; }

// One past the last lane that is on.
constexpr uint32_t end_of(Mask mask) {
  const uint64_t high = mask >> 64, low = mask;
  return high != 0 ? 128 - __builtin_clzll(high) : low != 0 ? 64 - __builtin_clzll(low) : 0;
}

// The lanes that one instruction works on. The last repeat's mask differs from the others' only in counter mode, where
// the kernel gives a number of elements in place of a mask.
struct Lanes {
  static constexpr Lanes counting(uint32_t count, uint32_t per_repeat) {
    const uint32_t rest = count % per_repeat;
    return {count / per_repeat + (rest != 0), first_lanes(per_repeat), first_lanes(rest != 0 ? rest : per_repeat)};
  }

  constexpr Mask of(uint32_t repeat) const { return repeat + 1 == repeats ? last : mask; }

  // Calls visit(repeat, first lane, count) for each run of adjacent lanes. No run crosses a multiple of `boundary`.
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

}  // namespace ascendc::lang
