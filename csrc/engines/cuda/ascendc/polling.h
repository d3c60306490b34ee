// A kernel may wait for another block by reading GM in a loop. That loop must end if the other block has faulted or has
// no room to start, or on Ctrl-C. So a block counts its accesses to GM, and periodically checks for those cases.
#pragma once

#include "faults.h"

namespace ascendc::engine {

// A check reads the fault record, which is in host memory and so is slow.
inline constexpr uint32_t kAccessesPerCheck = 1 << 14;
// About ten seconds of polling.
inline constexpr uint32_t kAccessesWhenStuck = 1 << 24;

ASCENDC_INLINE bool may_have_unstarted_blocks() {
  uint32_t multiprocessors;
  asm("mov.u32 %0, %%nsmid;" : "=r"(multiprocessors));
  return block_count() > multiprocessors;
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

}  // namespace ascendc::engine
