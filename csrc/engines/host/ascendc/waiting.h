// Waiting for other blocks, which the runtime runs on this thread meanwhile. A block flushes its deferred copies first,
// since another may be waiting to write to their sources.
#pragma once

#include "core.h"

namespace ascendc::engine {

inline uint64_t signal(Call call, uint64_t counter) {
  const AscendcCore& core = current_core->hardware;
  if (core.signal == nullptr) fault(call, "there is no launch.");
  if (core.exceeds_caches) Streamer::fence();
  return core.signal(&core, counter);
}

inline const char* await(uint64_t counter, uint64_t value) {
  Core& core = *current_core;
  flush_all(core);
  return core.hardware.await(&core.hardware, counter, value);
}

__attribute__((cold, noinline)) inline void pause(Call call) {
  Core& core = *current_core;
  if (core.hardware.pause == nullptr) return;
  flush_all(core);
  if (const char* const error = core.hardware.pause(&core.hardware)) fault(call, "%s", error);
}

// Yields to the other blocks every so many accesses.
ASCENDC_INLINE void allow_for_polling(Call call) {
  constexpr uint32_t kAccessesPerYield = 1 << 14;
  if (++current_core->gm_accesses % kAccessesPerYield == 0) pause(call);
}

// The processor's caches are coherent, so only the compiler has to forget what it has read.
ASCENDC_INLINE void refresh_scalar_cache() { asm volatile("" ::: "memory"); }

}  // namespace ascendc::engine
