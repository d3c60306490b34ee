// A block may wait by reading GM until another changes it. It must not wait for ever if that one has faulted or has no
// room to start, or if the user has pressed Ctrl-C.
#pragma once

#include "faults.h"

namespace ascendc::engine {

// The fault record is in host memory, and slow to read.
inline constexpr uint32_t kAccessesPerLook = 1 << 14;
// About ten seconds of polling.
inline constexpr uint32_t kAccessesOfAStuckBlock = 1 << 24;

ASCENDC_INLINE bool may_have_unstarted_blocks() {
  uint32_t multiprocessors;
  asm("mov.u32 %0, %%nsmid;" : "=r"(multiprocessors));
  return block_count() > multiprocessors;
}

// In lockstep every thread looks, since a branch for one would cost the whole kernel registers.
ASCENDC_INLINE void leave_if_waiting_in_vain(uint32_t accesses) {
  sync_scalar_code();
  const AscendcCudaFault* const record = core.launch.fault;
  const auto title = __ldcv(reinterpret_cast<const unsigned long long*>(&record->title));
  const bool has_faulted =
      (__ldcv(&record->is_claimed) != 0) & (title == reinterpret_cast<uintptr_t>(core.launch.title));
  const bool must_leave = has_faulted | (__ldcv(&record->is_interrupted) != 0);
  if (kIsInLockstep ? __syncthreads_or(must_leave) : must_leave) {
    finish_block();
    asm volatile("exit;");
  }
  if (accesses >= kAccessesOfAStuckBlock && may_have_unstarted_blocks()) {
    fault({"A loop", lang::Site::here("", 0)},
          "it has accessed GM 16 million times in one block, so it may be waiting for a block that the GPU has no room "
          "to start. Launch at most platform().vector_cores blocks.");
  }
}

ASCENDC_INLINE void allow_for_polling(Call) {
  if constexpr (kMode == Mode::kRegisters) {  // With no branch, as for a copy's fault.
    const uint32_t accesses = file::read<uint32_t>(file::kAccesses) + 1;
    file::write(file::kAccesses, accesses);
    file::write<uint32_t>(file::kIsLookDue,
                          file::read<uint32_t>(file::kIsLookDue) | (accesses % kAccessesPerLook == 0));
  } else if constexpr (kMode == Mode::kLockstep || kMode == Mode::kScalar) {
    uint32_t& of_warp = core.accesses[cuda::thread() / kWarp];
    const uint32_t accesses = of_warp + 1;
    if (kIsInLockstep) __syncwarp();
    if (lane() == 0) of_warp = accesses;
    if (kIsInLockstep) __syncwarp();
    if (__builtin_expect(accesses % kAccessesPerLook == 0, 0)) leave_if_waiting_in_vain(accesses);
  }
}

ASCENDC_INLINE void look_if_due() {
  if constexpr (kMode == Mode::kRegisters && ASCENDC_CUDA_MAY_POLL) {
    if (__builtin_expect(file::read<uint32_t>(file::kIsLookDue), 0)) {
      leave_if_waiting_in_vain(file::read<uint32_t>(file::kAccesses));
    }
    file::write(file::kIsLookDue, 0);
  }
}

// Reads through a raw pointer may then see another block's writes. Threads could disagree on those, so one does them.
ASCENDC_INLINE void refresh_scalar_cache() {
  if constexpr (kMode == Mode::kProbe) ASCENDC_MARK("refreshes");
  if constexpr (kMode == Mode::kScalar) __threadfence();
}

}  // namespace ascendc::engine
