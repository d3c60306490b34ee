// The two ways in which a block waits for others.
//
// It may poll, by reading GM in a loop. That loop must end if the other block has faulted or has no room to start, or
// on Ctrl-C. So a block counts its accesses to GM, and periodically checks for those cases.
//
// Or it may wait on a counter. The runtime launches such a kernel so that all of its blocks are resident at once, if
// they fit. The counters are a hash table in GM, with linear probing.
#pragma once

#include <ascendc/counter.h>

#include "faults.h"

namespace ascendc::engine {

// A check reads the fault record, which is in host memory and so is slow.
inline constexpr uint32_t kAccessesPerCheck = 1 << 14;
// About ten seconds of polling.
inline constexpr uint32_t kAccessesWhenStuck = 1 << 24;

ASCENDC_INLINE bool may_have_unstarted_blocks() {
  uint32_t multiprocessors;
  asm("mov.u32 %0, %%nsmid;" : "=r"(multiprocessors));
  return cuda::blocks() > multiprocessors;
}

// In lockstep every thread reads the record, since a branch for one thread would cost the whole kernel more registers.
ASCENDC_INLINE void check_for_abort(uint32_t accesses) {
  sync_scalar_code();
  const AscendcCudaFault* const record = core.launch.fault;
  const auto title = __ldcv(reinterpret_cast<const unsigned long long*>(&record->title));
  const bool has_faulted =
      (__ldcv(&record->is_claimed) != 0) & (title == reinterpret_cast<uintptr_t>(core.launch.title));
  const bool must_exit = has_faulted | (__ldcv(&record->is_interrupted) != 0);
  if (kIsInLockstep ? __syncthreads_or(must_exit) : must_exit) {
    finish_block();
    asm volatile("exit;");
  }
  if (accesses >= kAccessesWhenStuck && may_have_unstarted_blocks()) {
    fault({"A loop", lang::Site::here("", 0)},
          "it has accessed GM 16 million times in one block, so it may be waiting for a block that the GPU has no room "
          "to start. Launch at most platform().vector_cores blocks.");
  }
}

ASCENDC_INLINE void allow_for_polling(Call) {
  if constexpr (kMode == Mode::kRegisters) {  // A branch here would delay loads, so the check is left for later.
    const uint32_t accesses = register_file::Accesses::get() + 1;
    register_file::Accesses::set(accesses);
    register_file::IsCheckDue::set(register_file::IsCheckDue::get() | (accesses % kAccessesPerCheck == 0));
  } else if constexpr (kMode == Mode::kLockstep || kMode == Mode::kScalar) {
    uint32_t& warp_accesses = core.accesses[cuda::thread() / kWarp];
    const uint32_t accesses = warp_accesses + 1;
    if (kIsInLockstep) __syncwarp();
    if (lane() == 0) warp_accesses = accesses;
    if (kIsInLockstep) __syncwarp();
    if (__builtin_expect(accesses % kAccessesPerCheck == 0, 0)) check_for_abort(accesses);
  }
}

ASCENDC_INLINE void check_for_abort_if_due() {
  if constexpr (kMode == Mode::kRegisters && ASCENDC_CUDA_MAY_POLL) {
    if (__builtin_expect(register_file::IsCheckDue::get(), 0)) {
      check_for_abort(register_file::Accesses::get());
    }
    register_file::IsCheckDue::set(0);
  }
}

// After this, reads through a raw pointer may see another block's writes. Threads in lockstep could see different
// values, so the annotation selects kScalar for a kernel that has such reads.
ASCENDC_INLINE void refresh_scalar_cache() {
  if constexpr (kMode == Mode::kEffectAnalysis) ASCENDC_ANNOTATE("refreshes");
  if constexpr (kMode == Mode::kScalar) __threadfence();
}

// How often this core has waited for each flag of its block. No other core needs that, and such waits are frequent.
static __shared__ uint32_t flag_waits[16];

// For every thread, before the core's first barrier.
ASCENDC_INLINE void start_waiting_core(AscendcCudaLaunchSync& launch_sync) {
  if (cuda::thread() == 0) atomicAdd(&launch_sync.started_cores, 1);
  if (cuda::thread() < 16) flag_waits[cuda::thread()] = 0;
}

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
    const auto named = lang::Counter::unpacked(name);
    if (named.kind == lang::CounterKind::kFlagWaitsForBlock) return ++flag_waits[named.flag()];
    unsigned long long* const counter = find_counter(name);
    __threadfence();
    atomicAdd(&core.launch.launch_sync->signals, 1);
    return counter == nullptr ? 0 : atomicAdd(counter, 1) + 1;
  });
  if (kMode != Mode::kEffectAnalysis && value == 0)
    fault(call,
          "the blocks have synchronised more often than the cuda engine can count. Use fewer blocks, or split the "
          "launch.");
  return value;
}

ASCENDC_INLINE uint64_t nanoseconds() {
  uint64_t now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// Tells every waiting core to give up. They all add to this launch's report, unless another fault came first.
ASCENDC_INLINE void declare_deadlock(AscendcCudaLaunchSync& launch_sync, uint32_t started_cores) {
  if (atomicExch(&launch_sync.is_deadlocked, 1) != 0) return;
  if (atomicExch(&core.launch.fault->is_claimed, 1) == 0) {
    core.launch.fault->is_deadlock = 1;
    __threadfence_system();
    atomicExch(&launch_sync.reporting_cores, started_cores);
  }
  __threadfence();
  atomicExch(&launch_sync.has_failed, 1);
}

// Whether a core that has yet to start could end this wait.
ASCENDC_INLINE bool needs_unstarted_core(uint64_t name, uint32_t started_cores) {
  const bool is_within_block = lang::Counter::unpacked(name).kind == lang::CounterKind::kFlagSetsForBlock;
  return started_cores < (is_within_block ? (block_index() + 1) * kLaunchedCores : cuda::blocks());
}

// A core whose wait is over resumes within microseconds. So if every started core stays idle for long, with no new
// signal, the launch is deadlocked. Another stream's kernel may delay a core's start, so that is given longer.
__attribute__((noinline)) inline const char* spin_until(uint64_t name, uint64_t value) {
  constexpr uint64_t kQuietNanoseconds = 100'000'000, kNanosecondsToStart = 5'000'000'000, kQuietPolls = 1000;
  constexpr uint32_t kPollsPerCheck = 8;
  AscendcCudaLaunchSync& launch_sync = *core.launch.launch_sync;
  const unsigned long long* const counter = find_counter(name);
  if (counter == nullptr) return "the blocks have synchronised more often than the cuda engine can count.";
  atomicAdd(&launch_sync.idle_cores, 1);
  uint64_t quiet_since = nanoseconds();
  for (uint32_t events = 0, quiet_polls = 0, polls = 1; load_volatile(counter) < value; ++polls) {
    if (polls % kPollsPerCheck != 0) continue;
    if (load_volatile(&launch_sync.has_failed) != 0) {
      __threadfence();
      const uint32_t started = load_volatile(&launch_sync.reporting_cores);
      atomicSub(&launch_sync.idle_cores, 1);  // The fault that follows counts this core again.
      return cuda::block() >= started ? "another block has failed."
             : needs_unstarted_core(name, started)
                 ? "more blocks wait than can run at once, so the chip would hang. Launch at most one per core."
                 : "every block has finished or is waiting, so the chip would hang.";
    }
    const uint32_t idle = load_volatile(&launch_sync.idle_cores), started = load_volatile(&launch_sync.started_cores);
    if (const uint32_t now = load_volatile(&launch_sync.signals) + started; now != events || idle < started) {
      events = now, quiet_polls = 0, quiet_since = nanoseconds();
    } else if (++quiet_polls > kQuietPolls &&
               nanoseconds() - quiet_since >
                   (needs_unstarted_core(name, started) ? kNanosecondsToStart : kQuietNanoseconds)) {
      declare_deadlock(launch_sync, started);
    }
  }
  atomicSub(&launch_sync.idle_cores, 1);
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
