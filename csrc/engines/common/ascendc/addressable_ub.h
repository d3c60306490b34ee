// What an engine includes if its UB is memory, so that an operand is a plain pointer.
#pragma once

#include <ascendc/call.h>

namespace ascendc::engine {

template <class T>
ASCENDC_INLINE T* handle(lang::Call, T* pointer, uint32_t /*address*/, uint32_t /*buffer_base*/, uint64_t /*bytes*/) {
  return pointer;
}

template <class T>
ASCENDC_INLINE const T* pointer_to(const T* handle) {
  return handle;
}

inline constexpr bool kQueuesRotateBuffers = true;

// Each time that a queue with several buffers allocates one, and the buffer_base that it then gives that one's tensors.
ASCENDC_INLINE void on_buffer_allocated(uint32_t /*buffer_base*/) {}
ASCENDC_INLINE uint32_t on_buffer_handed_out(uint32_t buffer_base) { return buffer_base; }

}  // namespace ascendc::engine
