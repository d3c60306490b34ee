// The register file: numbered 32-bit words, of which each thread has its own set. C++ has no per-thread global that
// stays in a register, so each access is emitted as the placeholder `ascendc_word[n]`, which is not valid PTX. Before
// assembly, registers.py replaces each with a PTX register. The optimiser must have made every n a constant.
#pragma once

#include "packs.h"

namespace ascendc::engine::register_file {

template <class T>
struct Words {
  uint32_t words[sizeof(T) / 4];
};

template <class T>
ASCENDC_INLINE T read(uint32_t first) {
  Words<T> found;
#pragma unroll
  for (uint32_t index = 0; index < sizeof(T) / 4; ++index) {
    asm volatile("mov.b32 %0, ascendc_word[%1];" : "=r"(found.words[index]) : "r"(first + index));
  }
  return __builtin_bit_cast(T, found);
}

template <class T>
ASCENDC_INLINE void write(uint32_t first, T value) {
  const auto given = cuda::bit_cast<Words<T>>(value);
#pragma unroll
  for (uint32_t index = 0; index < sizeof(T) / 4; ++index) {
    asm volatile("mov.b32 ascendc_word[%0], %1;" ::"r"(first + index), "r"(given.words[index]));
  }
}

template <class T, uint32_t kFirstWord>
struct Variable {
  ASCENDC_INLINE static T get() { return read<T>(kFirstWord); }
  ASCENDC_INLINE static void set(T value) { write(kFirstWord, value); }
};

// The engine's own words. The kernel's buffers follow them.
using GmRange = Variable<AscendcCudaRange, 0>;       // One of the launch's ranges of GM, chosen by the thread's lane.
using LastArgument = Variable<AscendcCudaRange, 4>;  // The memory that the kernel's last argument points to.
using SkippedFile = Variable<const char*, 8>;        // The call site of a copy that was skipped. See faults.h.
using SkippedLine = Variable<int, 10>;               // 0 if no copy was skipped.
using ExchangeSide = Variable<uint32_t, 11>;         // Which of its two buffers `next_exchange` returned last.
using Accesses = Variable<uint32_t, 12>;             // The count of accesses to GM. See waiting.h.
using IsCheckDue = Variable<uint32_t, 13>;
inline constexpr uint32_t kFirstBuffer = 14;

// Shared memory for one exchange between threads. Two buffers alternate, so that one barrier per exchange is enough: a
// thread that writes for the next exchange cannot disturb one that is still reading.
template <class T>
ASCENDC_INLINE T& next_exchange() {
  static __shared__ T buffers[2];
  const uint32_t side = ExchangeSide::get() ^ 1;
  ExchangeSide::set(side);
  return buffers[side];
}

// Gives every thread the value that thread `owner` passes.
template <class T>
ASCENDC_INLINE T broadcast(uint32_t owner, T value) {
  using Bits = lang::Raw<T>;
  if constexpr (kFixedThreads == kWarp || kMode == Mode::kLayoutAnalysis) {
    return __builtin_bit_cast(T, static_cast<Bits>(__shfl_sync(kWholeWarp, +__builtin_bit_cast(Bits, value), owner)));
  }
  Bits& shared = next_exchange<Bits>();
  if (rank() == owner) shared = __builtin_bit_cast(Bits, value);
  sync_workers();
  return __builtin_bit_cast(T, shared);
}

}  // namespace ascendc::engine::register_file
