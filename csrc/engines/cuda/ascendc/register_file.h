// The register file: numbered words, of which each thread has its own. C++ cannot name a thread's variable from
// anywhere in a kernel, so these are placeholders in the PTX, which ascendc/compiler/cuda/registers.py turns into
// registers. The compiler must have reduced each number to a constant.
#pragma once

#include "threads.h"

namespace ascendc::engine::file {

// The engine's own words. The kernel's buffers follow them.
enum Word : uint32_t {
  kRange = 0,          // One of the launch's ranges of memory.
  kLastArgument = 4,   // The range that it points to.
  kRefusedFile = 8,    // Where a copy was left out, because it would have read outside memory.
  kRefusedLine = 10,   // 0 if none was.
  kExchangeSide = 11,  // Which of two places the threads last exchanged values in.
  kAccesses = 12,      // To GM.
  kIsLookDue = 13,
  kFirstBuffer = 14,
};

template <class T>
struct Words {
  uint32_t words[sizeof(T) / 4];
};

template <class T>
ASCENDC_INLINE T read(uint32_t first) {
  Words<T> found;
#pragma unroll
  for (uint32_t at = 0; at < sizeof(T) / 4; ++at) {
    asm volatile("mov.b32 %0, ascendc_word[%1];" : "=r"(found.words[at]) : "r"(first + at));
  }
  return __builtin_bit_cast(T, found);
}

template <class T>
ASCENDC_INLINE void write(uint32_t first, T value) {
  const auto given = cuda::bit_cast<Words<T>>(value);
#pragma unroll
  for (uint32_t at = 0; at < sizeof(T) / 4; ++at) {
    asm volatile("mov.b32 ascendc_word[%0], %1;" ::"r"(first + at), "r"(given.words[at]));
  }
}

// Shared memory for one exchange between threads, with one barrier. Two places take turns, so that a thread which
// writes for the next exchange does not overtake one that is still reading.
template <class T>
ASCENDC_INLINE T& next_exchange() {
  static __shared__ T places[2];
  const uint32_t side = read<uint32_t>(kExchangeSide) ^ 1;
  write(kExchangeSide, side);
  return places[side];
}

// What one thread has, for all.
template <class T>
ASCENDC_INLINE T broadcast(uint32_t owner, T value) {
  using Bits = lang::Raw<T>;
  if constexpr (kFixedThreads == kWarp || kMode == Mode::kSurvey) {
    return __builtin_bit_cast(T, static_cast<Bits>(__shfl_sync(kWholeWarp, +__builtin_bit_cast(Bits, value), owner)));
  }
  Bits& place = next_exchange<Bits>();
  if (rank() == owner) place = __builtin_bit_cast(Bits, value);
  sync_team();
  return __builtin_bit_cast(T, place);
}

}  // namespace ascendc::engine::file
