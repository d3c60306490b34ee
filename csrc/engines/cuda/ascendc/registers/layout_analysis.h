// The survey: a build that is never run. Each primitive that can work on registers leaves a note in the PTX, with the
// numbers that ascendc/compiler/cuda/survey.py needs to be constants.
#pragma once

#include "operand.h"

namespace ascendc::engine {

// As in survey.py.
enum class Role { kTarget, kSource, kReduced, kCopied, kScalar };

// `shift` is how many elements further into its buffer a source starts than its target does.
template <class T>
ASCENDC_INLINE void note(Role role, Held<T> operand, uint32_t count, uint32_t shift = 0) {
  asm volatile("// ascendc: uses %0 %1 %2 %3 %4 %5 %6" ::"r"(static_cast<uint32_t>(role)), "r"(operand.buffer_base),
               "n"(sizeof(T)), "r"(operand.first), "r"(count), "r"(shift), "r"(operand.tag)
               : "memory");
}

template <class T>
ASCENDC_INLINE T any_value() {
  uint64_t bits;
  asm volatile("mov.u64 %0, %%clock64;" : "=l"(bits));
  return __builtin_bit_cast(T, static_cast<lang::Raw<T>>(bits));
}

ASCENDC_INLINE void on_buffer_allocated(uint32_t buffer_base) {
  asm volatile("// ascendc: allocates %0" ::"r"(buffer_base));
}

// The bits above the address show which AllocTensor or DeQue a tensor came from.
inline constexpr uint32_t kHomeBits = 20;

ASCENDC_INLINE uint32_t on_buffer_handed_out(uint32_t buffer_base) {
  uint32_t tag;
  asm volatile("mov.u32 %0, %%clock; // ascendc: hands out" : "=r"(tag));
  return buffer_base | tag << kHomeBits;
}

template <class T>
ASCENDC_INLINE Held<T> handle(Call, const T*, uint32_t address, uint32_t tagged_home, uint64_t) {
  const uint32_t buffer_base = tagged_home % (1 << kHomeBits);
  return {buffer_base, (address - buffer_base) / static_cast<uint32_t>(sizeof(T)), tagged_home >> kHomeBits};
}

template <class D, class Element, class... S>
ASCENDC_INLINE void map(Held<D> dst, uint32_t count, Element, Held<S>... sources) {
  (note(Role::kSource, sources, count, sources.first - dst.first), ...);
  note(Role::kTarget, dst, count);
}

template <class T, class Element>
ASCENDC_INLINE void generate(Held<T> dst, uint32_t count, Element) {
  note(Role::kTarget, dst, count);
}

template <class T, class Combine, class Element>
ASCENDC_INLINE float reduce(Held<T> source, uint32_t count, Combine, Element) {
  note(Role::kReduced, source, count);
  return any_value<float>();
}

template <class T>
ASCENDC_INLINE T load(Held<T> source) {
  note(Role::kScalar, source, 1);
  return any_value<T>();
}

template <class T>
ASCENDC_INLINE void store(Held<T> dst, T) {
  note(Role::kScalar, dst, 1);
}

template <class T>
ASCENDC_INLINE void copy_in(Held<T> dst, Extent slots, const void*, uint64_t) {
  note(Role::kCopied, dst, slots.span() / sizeof(T));
}

template <class T>
ASCENDC_INLINE void copy_out(void*, uint64_t, Held<T> source, Extent slots) {
  note(Role::kCopied, source, slots.span() / sizeof(T));
}

}  // namespace ascendc::engine
