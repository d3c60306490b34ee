// The primitives of the kLayoutAnalysis build, which is compiled but never run. Each leaves an annotation in the PTX
// for every operand. layout_analysis.py traces the annotation's registers back to constants, and so learns which
// elements of which buffer the kernel uses.
#pragma once

#include "operand.h"

namespace ascendc::engine {

// Must match Role in layout_analysis.py.
enum class Role { kTarget, kSource, kReduced, kCopied, kScalar };

// `shift` is how many elements further into its buffer a source starts than its target does.
template <class T>
ASCENDC_INLINE void annotate_use(Role role, RegisterOperand<T> operand, uint32_t count, uint32_t shift = 0) {
  asm volatile("// ascendc: uses %0 %1 %2 %3 %4 %5 %6" ::"r"(static_cast<uint32_t>(role)), "r"(operand.buffer_base),
               "n"(sizeof(T)), "r"(operand.first), "r"(count), "r"(shift), "r"(operand.tag)
               : "memory");
}

ASCENDC_INLINE void on_buffer_allocated(uint32_t buffer_base) {
  asm volatile("// ascendc: allocates %0" ::"r"(buffer_base));
}

// A tag above the address bits shows which AllocTensor or DeQue a tensor came from. It is opaque to the optimiser, so
// each use can be traced back to the instruction below.
inline constexpr uint32_t kAddressBits = 20;

ASCENDC_INLINE uint32_t on_buffer_handed_out(uint32_t buffer_base) {
  uint32_t tag;
  asm volatile("mov.u32 %0, %%clock; // ascendc: hands out" : "=r"(tag));
  return buffer_base | tag << kAddressBits;
}

template <class T>
ASCENDC_INLINE RegisterOperand<T> handle(Call, const T*, uint32_t address, uint32_t tagged_base, uint64_t) {
  const uint32_t buffer_base = tagged_base % (1 << kAddressBits);
  return {buffer_base, (address - buffer_base) / static_cast<uint32_t>(sizeof(T)), tagged_base >> kAddressBits};
}

template <class D, class Element, class... S>
ASCENDC_INLINE void map(RegisterOperand<D> dst, uint32_t count, Element, RegisterOperand<S>... sources) {
  (annotate_use(Role::kSource, sources, count, sources.first - dst.first), ...);
  annotate_use(Role::kTarget, dst, count);
}

template <class T, class Element>
ASCENDC_INLINE void generate(RegisterOperand<T> dst, uint32_t count, Element) {
  annotate_use(Role::kTarget, dst, count);
}

template <class T, class Combine, class Element>
ASCENDC_INLINE float reduce(RegisterOperand<T> source, uint32_t count, Combine, Element) {
  annotate_use(Role::kReduced, source, count);
  return opaque_data<float>();
}

template <class T>
ASCENDC_INLINE T load(RegisterOperand<T> source) {
  annotate_use(Role::kScalar, source, 1);
  return opaque_data<T>();
}

template <class T>
ASCENDC_INLINE void store(RegisterOperand<T> dst, T) {
  annotate_use(Role::kScalar, dst, 1);
}

template <class T>
ASCENDC_INLINE void copy(Route, RegisterOperand<T> target, Extent to, const void*, Extent) {
  annotate_use(Role::kCopied, target, copied_elements<T>(to));
}

template <class T>
ASCENDC_INLINE void copy(Route, void*, Extent, RegisterOperand<T> source, Extent from) {
  annotate_use(Role::kCopied, source, copied_elements<T>(from));
}

}  // namespace ascendc::engine
