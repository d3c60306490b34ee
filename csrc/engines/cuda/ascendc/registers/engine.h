// The primitives for a UB in registers, which layout.h explains. They overload those for shared memory, on the type of
// the operand. The layout analysis and the real build supply the same functions, so that they compile the kernel alike.
#pragma once

#if ASCENDC_CUDA_ANALYSES_LAYOUT
#include "layout_analysis.h"
#else
#include "copy.h"
#include "vector.h"
#endif

namespace ascendc::engine {

// An index into the register file must be a constant, so AllocTensor must give a loop the same buffer each time.
inline constexpr bool kQueuesRotateBuffers = false;

template <class T>
ASCENDC_INLINE void copy(Route, RegisterOperand<T> target, Extent to, const void* source, Extent from) {
  if (to.bytes % sizeof(T) != 0) ASCENDC_NEEDS_SHARED_MEMORY("a copy may split an element");
  copy_in(target, to, source, from.pitch);
}

template <class T>
ASCENDC_INLINE void copy(Route, void* target, Extent to, RegisterOperand<T> source, Extent from) {
  if (from.bytes % sizeof(T) != 0) ASCENDC_NEEDS_SHARED_MEMORY("a copy may split an element");
  copy_out(target, to.pitch, source, from);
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
