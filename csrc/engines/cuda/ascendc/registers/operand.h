// What a primitive receives in place of a pointer when UB is in registers, which have no addresses. The primitives
// in this folder overload those for shared memory on that type. The layout analysis and the real build supply the same
// ones, so that they compile the kernel alike. This file has what the two builds share.
#pragma once

#include "../faults.h"

namespace ascendc::engine {

// An index into the register file must be a constant, so AllocTensor must give a loop the same buffer each time.
inline constexpr bool kQueuesRotateBuffers = false;

template <class T>
struct RegisterOperand {
  uint32_t buffer_base, first;  // The buffer's address in UB, and how many elements into it the operand starts.
  uint32_t tag = 0;             // In the layout analysis, the AllocTensor or DeQue that gave the tensor.
};

template <class T>
ASCENDC_INLINE const T* pointer_to(RegisterOperand<T>) {
  ASCENDC_NEEDS_SHARED_MEMORY("a call needs UB to be memory, as those with repeats, bit masks, indices or a sort do");
  return nullptr;
}

// How many elements of a buffer a copy to or from GM spans.
template <class T>
ASCENDC_INLINE uint32_t copied_elements(Extent slots) {
  if (slots.bytes % sizeof(T) != 0) ASCENDC_NEEDS_SHARED_MEMORY("a copy may split an element");
  return slots.span() / sizeof(T);
}

template <class T>
ASCENDC_INLINE void copy(Route, RegisterOperand<T> target, Extent to, RegisterOperand<T> source, Extent) {
  const uint32_t count = to.bytes / sizeof(T);
  const bool overtakes =
      target.buffer_base == source.buffer_base && target.first > source.first && target.first < source.first + count;
  if (to.count != 1 || to.bytes % sizeof(T) != 0 || overtakes)
    ASCENDC_NEEDS_SHARED_MEMORY("a copy within UB has gaps, or overlaps");
  using Bits = lang::Raw<T>;
  map(RegisterOperand<Bits>{target.buffer_base, target.first, target.tag}, count, element::Same{},
      RegisterOperand<Bits>{source.buffer_base, source.first, source.tag});
}

}  // namespace ascendc::engine
