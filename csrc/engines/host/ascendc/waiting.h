// Waiting for other blocks. The runtime runs them on this thread meanwhile.
#pragma once

#include "core.h"

namespace ascendc::engine {

inline uint64_t signal(Call call, uint64_t counter) {
  const AscendcCore& core = current_core->hardware;
  if (core.signal == nullptr) fault(call, "there is no launch.");
  if (core.exceeds_caches) Streamer::finish();
  return core.signal(&core, counter);
}

// Returns why the wait can never end, or nullptr once it has.
inline const char* await(uint64_t counter, uint64_t value) {
  Core& core = *current_core;
  repay(core);
  return core.hardware.await(&core.hardware, counter, value);
}

__attribute__((cold, noinline)) inline void pause(Call call) {
  Core& core = *current_core;
  if (core.hardware.pause == nullptr) return;
  repay(core);
  if (const char* const wrong = core.hardware.pause(&core.hardware)) fault(call, "%s", wrong);
}

// A kernel may wait by reading GM until another block changes it, so every so many accesses the others get a turn.
ASCENDC_INLINE void allow_for_polling(Call call) {
  constexpr uint32_t kAccessesPerTurn = 1 << 14;
  if (++current_core->gm_accesses % kAccessesPerTurn == 0) pause(call);
}

// The compiler must read memory again.
ASCENDC_INLINE void refresh_scalar_cache() { asm volatile("" ::: "memory"); }

}  // namespace ascendc::engine
