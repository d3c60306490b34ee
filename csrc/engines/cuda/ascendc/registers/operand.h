// What a primitive receives in place of a pointer when UB is in registers, which have no addresses.
#pragma once

#include "../faults.h"

namespace ascendc::engine {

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

}  // namespace ascendc::engine
