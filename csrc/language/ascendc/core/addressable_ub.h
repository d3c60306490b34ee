// What an engine includes if its UB is memory, so that an operand is a plain pointer.
#pragma once

#include "call.h"

namespace ascendc::engine {

template <class T>
ASCENDC_INLINE T* handle(lang::Call, T* pointer, uint32_t /*address*/, uint32_t /*home*/, uint64_t /*bytes*/) {
  return pointer;
}

template <class T>
ASCENDC_INLINE const T* pointer_to(const T* handle) {
  return handle;
}

inline constexpr bool kBuffersTakeTurns = true;

// Each time that a queue with several buffers allocates one, and the home that it then gives that one's tensors.
ASCENDC_INLINE void note_allocation(uint32_t /*home*/) {}
ASCENDC_INLINE uint32_t handed_out(uint32_t home) { return home; }

}  // namespace ascendc::engine
