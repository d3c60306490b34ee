// L1 and the cube unit's other memories, which are too large for shared memory. A core that uses them borrows a slot of
// a pool in the GPU's global memory while it runs. cuda_abi.h describes the pool.
#pragma once

#include "threads.h"

namespace ascendc::engine {

inline constexpr bool kBorrowsMemories = ASCENDC_CUDA_BORROWS_MEMORIES;

struct BorrowedSlot {
  AscendcLocalMemory memories[ASCENDC_LOCAL_SPACES];
  uint32_t* is_taken;
};

static __shared__ BorrowedSlot borrowed_slot;

ASCENDC_INLINE AscendcLocalMemory memory(AscendcSpace space) {
  if constexpr (cores_per_block(ASCENDC_CUBE_CORE) == 0) return {};
  if constexpr (kMode == Mode::kEffectAnalysis) {
    ASCENDC_ANNOTATE("borrows memories");
    return {nullptr, ~0u};
  }
  return borrowed_slot.memories[space];
}

// For one thread. The search starts at the multiprocessor's own slot, which is nearly always free.
ASCENDC_INLINE void borrow_memories(AscendcCudaCubePool& pool) {
  uint32_t slot;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(slot));
  for (slot %= pool.slots; atomicExch(&pool.is_taken[slot], 1) != 0;) slot = (slot + 1) % pool.slots;
  __threadfence();
  borrowed_slot.is_taken = &pool.is_taken[slot];
  for (uint32_t space = 0; space < ASCENDC_LOCAL_SPACES; ++space) {
    uint8_t* const start = pool.first_slot + slot * pool.slot_bytes + pool.offsets[space];
    borrowed_slot.memories[space] = {start, pool.bytes[space]};
  }
}

// For scalar code.
ASCENDC_INLINE void return_memories() {
  sync_scalar_code();
  if (is_leader()) __threadfence(), atomicExch(borrowed_slot.is_taken, 0);
}

}  // namespace ascendc::engine
