// A block may wait by reading GM until another changes it. If that one has faulted, it must not wait for ever.
#pragma once

#include "cuda_core.h"

namespace ascendc::engine {

// The record is in host memory, and slow to read.
inline constexpr uint32_t kAccessesPerLook = 1 << 14;

// In lockstep every thread looks, since a branch for one would cost the whole kernel registers.
ASCENDC_INLINE void leave_if_kernel_has_faulted() {
  sync_scalar_code();
  const AscendcCudaFault* const fault = core.launch.fault;
  const auto title = __ldcv(reinterpret_cast<const unsigned long long*>(&fault->title));
  const bool has_faulted =
      (__ldcv(&fault->is_claimed) != 0) & (title == reinterpret_cast<uintptr_t>(core.launch.title));
  if (kIsInLockstep ? __syncthreads_or(has_faulted) : has_faulted) {
    finish_block();
    asm volatile("exit;");
  }
}

ASCENDC_INLINE void allow_for_polling(lang::Call) {
  if constexpr (kMode == Mode::kRegisters) {  // With no branch, as for a copy's fault.
    const uint32_t accesses = file::read<uint32_t>(file::kAccesses) + 1;
    file::write(file::kAccesses, accesses);
    file::write<uint32_t>(file::kIsLookDue, accesses >= kAccessesPerLook);
  } else if constexpr (kMode == Mode::kLockstep || kMode == Mode::kScalar) {
    uint32_t& of_warp = core.accesses[cuda::thread() / kWarp];
    const uint32_t accesses = of_warp + 1;
    if (kIsInLockstep) __syncwarp();
    if (lane() == 0) of_warp = accesses;
    if (kIsInLockstep) __syncwarp();
    if (__builtin_expect(accesses % kAccessesPerLook == 0, 0)) leave_if_kernel_has_faulted();
  }
}

ASCENDC_INLINE void look_if_due() {
  if constexpr (kMode == Mode::kRegisters && ASCENDC_CUDA_MAY_POLL) {
    if (__builtin_expect(file::read<uint32_t>(file::kIsLookDue), 0)) {
      leave_if_kernel_has_faulted();
      file::write(file::kAccesses, 0);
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
