// The scalar unit's instructions on the bits of a 64-bit word.
#pragma once

#include "builtins.h"

namespace ascendc::builtins::global {

constexpr int64_t sff1(uint64_t word) { return word == 0 ? -1 : __builtin_ctzll(word); }
constexpr int64_t sff0(uint64_t word) { return sff1(~word); }
constexpr uint64_t sbitset1(uint64_t word, int64_t bit) { return word | uint64_t{1} << (bit & 63); }
constexpr uint64_t sbitset0(uint64_t word, int64_t bit) { return ~sbitset1(~word, bit); }

}  // namespace ascendc::builtins::global

namespace AscendC {

// Returns the position of the lowest bit that equals `bit`, or -1.
template <int bit>
constexpr int64_t ScalarGetSFFValue(uint64_t word) {
  static_assert(bit == 0 || bit == 1, "A bit is 0 or 1.");
  return sff1(bit ? word : ~word);
}

template <int bit>
constexpr int64_t ScalarGetCountOfValue(uint64_t word) {
  static_assert(bit == 0 || bit == 1, "A bit is 0 or 1.");
  return __builtin_popcountll(bit ? word : ~word);
}

constexpr int64_t ScalarCountLeadingZero(uint64_t word) { return word == 0 ? 64 : __builtin_clzll(word); }

}  // namespace AscendC
