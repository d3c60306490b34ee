// Waiting for other blocks. The runtime launches a kernel that waits so that all of its blocks are resident at once.
// The counters that they wait on are a hash table in GM, with linear probing.
#pragma once

#include "copy.h"
#include "faults.h"

namespace ascendc::engine {

// Finds or inserts a counter. Returns null if the table is full.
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
  if constexpr (kMode == Mode::kEffectAnalysis) ASCENDC_ANNOTATE("waits");
  const uint64_t value = run_once([=]() -> uint64_t {
    unsigned long long* const counter = find_counter(name);
    __threadfence();
    atomicAdd(&core.launch.launch_sync->signals, 1);
    return counter == nullptr ? 0 : atomicAdd(counter, 1) + 1;
  });
  if (kMode != Mode::kEffectAnalysis && value == 0)
    fault(call, "the blocks have synchronised more often than the cuda engine can count. Split the launch.");
  return value;
}

ASCENDC_INLINE uint64_t nanoseconds() {
  uint64_t now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// A block whose wait is over resumes within microseconds. So if every block stays idle for long, with no new signal,
// the launch is deadlocked.
__attribute__((noinline)) inline const char* spin_until(uint64_t name, uint64_t value) {
  constexpr uint64_t kQuietNanoseconds = 100'000'000, kQuietPolls = 1000;
  AscendcCudaLaunchSync& launch_sync = *core.launch.launch_sync;
  const unsigned long long* const counter = find_counter(name);
  if (counter == nullptr) return "the blocks have synchronised more often than the cuda engine can count.";
  atomicAdd(&launch_sync.idle_blocks, 1);
  uint64_t quiet_since = nanoseconds();
  for (uint32_t signals = 0, polls = 0; load_volatile(counter) < value; ++polls) {
    if (load_volatile(&launch_sync.has_failed) != 0) return "another block has failed.";
    if (const uint32_t now = load_volatile(&launch_sync.signals);
        now != signals || load_volatile(&launch_sync.idle_blocks) < block_count()) {
      signals = now, polls = 0, quiet_since = nanoseconds();
    } else if (polls > kQuietPolls && nanoseconds() - quiet_since > kQuietNanoseconds) {
      return "every block has ended or is waiting, so the chip would hang.";
    }
  }
  atomicSub(&launch_sync.idle_blocks, 1);
  __threadfence();
  return nullptr;
}

ASCENDC_INLINE const char* await(uint64_t name, uint64_t value) {
  if constexpr (kMode == Mode::kEffectAnalysis) {
    ASCENDC_ANNOTATE("waits");
    return nullptr;
  }
  return run_once([=] { return spin_until(name, value); });
}

}  // namespace ascendc::engine
