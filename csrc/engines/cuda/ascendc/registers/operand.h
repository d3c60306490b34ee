// An operand of a kernel whose UB is in registers.
#pragma once

#include "../faults.h"

namespace ascendc::engine {

// Its buffer's address, and how many elements into that it starts.
template <class T>
struct Held {
  uint32_t buffer_base, first;
  uint32_t tag = 0;  // For the survey.
};

template <class T>
ASCENDC_INLINE const T* pointer_to(Held<T>) {
  ASCENDC_UNFIT("a call needs UB to be memory, as those with repeats, bit masks, indices or a sort do");
  return nullptr;
}

}  // namespace ascendc::engine
