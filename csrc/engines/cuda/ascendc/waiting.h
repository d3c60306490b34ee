// Waiting for other blocks, which the runtime launches so that all are resident. The counters are a hash table in GM.
#pragma once

#include "copy.h"
#include "faults.h"

namespace ascendc::engine {

// Null if the table is full.
__attribute__((noinline)) inline unsigned long long* find_counter(uint64_t name) {
  constexpr uint32_t kTries = 4096;
  const unsigned long long key = name + 1;
  for (uint32_t slot = key * 0x9E3779B97F4A7C15u >> 40, tries = 0; tries < kTries; ++slot, ++tries) {
    auto& counter = core.launch.launch_sync->counters[slot % ASCENDC_CUDA_COUNTERS];
    const unsigned long long found = atomicCAS(&counter.key, 0, key);
    if (found == 0 || found == key) return &counter.value;
  }
  return nullptr;
}

ASCENDC_INLINE uint64_t signal(Call call, uint64_t name) {
  if constexpr (kMode == Mode::kProbe) ASCENDC_MARK("waits");
  const uint64_t value = once([=]() -> uint64_t {
    unsigned long long* const counter = find_counter(name);
    __threadfence();
    atomicAdd(&core.launch.launch_sync->signals, 1);
    return counter == nullptr ? 0 : atomicAdd(counter, 1) + 1;
  });
  if (kMode != Mode::kProbe && value == 0)
    fault(call, "the blocks have met more often than the cuda engine can count. Split the launch.");
  return value;
}

ASCENDC_INLINE uint64_t nanoseconds() {
  uint64_t now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// A block that can go on does so within microseconds, so a long time in which all are idle is a deadlock.
__attribute__((noinline)) inline const char* spin_until(uint64_t name, uint64_t value) {
  constexpr uint64_t kQuietNanoseconds = 100'000'000, kQuietLooks = 1000;
  AscendcCudaLaunchSync& launch_sync = *core.launch.launch_sync;
  const unsigned long long* const counter = find_counter(name);
  if (counter == nullptr) return "the blocks have met more often than the cuda engine can count.";
  atomicAdd(&launch_sync.idle_blocks, 1);
  uint64_t quiet_since = nanoseconds();
  for (uint32_t signals = 0, looks = 0; peek(counter) < value; ++looks) {
    if (peek(&launch_sync.has_failed) != 0) return "another block has failed.";
    if (const uint32_t now = peek(&launch_sync.signals);
        now != signals || peek(&launch_sync.idle_blocks) < block_count()) {
      signals = now, looks = 0, quiet_since = nanoseconds();
    } else if (looks > kQuietLooks && nanoseconds() - quiet_since > kQuietNanoseconds) {
      return "every block has ended or is waiting, so the chip would hang.";
    }
  }
  atomicSub(&launch_sync.idle_blocks, 1);
  __threadfence();
  return nullptr;
}

// Returns why the wait can never end, or nullptr once it has.
ASCENDC_INLINE const char* await(uint64_t name, uint64_t value) {
  if constexpr (kMode == Mode::kProbe) {
    ASCENDC_MARK("waits");
    return nullptr;
  }
  return once([=] { return spin_until(name, value); });
}

}  // namespace ascendc::engine
