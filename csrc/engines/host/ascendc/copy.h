// Copies and scalar access. GM need not be aligned, so elements move through memcpy.
#pragma once

#include "core.h"

namespace ascendc::engine {

template <class T>
ASCENDC_INLINE T load(const T* address) {
  T value;
  __builtin_memcpy(static_cast<void*>(&value), address, sizeof(T));
  return value;
}

template <class T>
ASCENDC_INLINE void store(T* address, T value) {
  if (reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(ub()) >= ub_bytes()) finish_copies_out();
  __builtin_memcpy(static_cast<void*>(address), &value, sizeof(T));
}

template <class T, class Combine>
void atomic_copy(void* target, const void* source, uint64_t bytes) {
  using Bits = lang::Raw<T>;
  for (uint64_t index = 0; index < bytes / sizeof(T); ++index) {
    Bits* cell = static_cast<Bits*>(target) + index;
    const auto operand = lang::widen(static_cast<const T*>(source)[index]);
    Bits seen = __atomic_load_n(cell, __ATOMIC_RELAXED), wanted;
    do {
      wanted = __builtin_bit_cast(Bits, static_cast<T>(Combine{}(lang::widen(__builtin_bit_cast(T, seen)), operand)));
    } while (!__atomic_compare_exchange_n(cell, &seen, wanted, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
  }
}

template <class T, class Combine>
void set_atomic_mode() {
  current_core->atomic_copy = &atomic_copy<T, Combine>;
}

inline void clear_atomic_mode() { current_core->atomic_copy = nullptr; }
ASCENDC_INLINE bool has_atomic_mode() { return current_core->atomic_copy != nullptr; }

// Inlined at every copy, this would be a third of a kernel's build time.
__attribute__((noinline)) inline void copy_burst(pipe_t pipe, char* target, const char* source, uint64_t bytes) {
  Core& core = *current_core;
  if (pipe == PIPE_MTE3 && core.atomic_copy != nullptr) {
    finish_copies_out();
    core.atomic_copy(target, source, bytes);
  } else if (pipe == PIPE_MTE2 && core.hardware.exceeds_caches) {
    core.streamer.copy_in(target, source, bytes);
  } else if (pipe == PIPE_MTE3 && core.hardware.exceeds_caches) {
    core.streamer.copy_out(target, source, bytes);
  } else {
    __builtin_memmove(target, source, bytes);
  }
}

inline bool may_borrow(Core& core, Bytes source) {
  AscendcReadOnlyInputs& read_only_inputs = *core.hardware.read_only_inputs;
  bool is_lent = false;
  for (uint32_t index = 0; index < read_only_inputs.range_count; ++index) {
    is_lent |= Bytes{read_only_inputs.ranges[index].begin, read_only_inputs.ranges[index].end}.holds(source);
  }
  if (is_lent && !core.is_borrower && !__atomic_load_n(&read_only_inputs.must_flush, __ATOMIC_RELAXED)) {
    core.is_borrower = true;
    __atomic_add_fetch(&read_only_inputs.deferring_blocks, 1, __ATOMIC_SEQ_CST);
  }
  if (__atomic_load_n(&read_only_inputs.must_flush, __ATOMIC_SEQ_CST)) repay(core);
  return is_lent && core.is_borrower;
}

inline bool overlaps_lent_memory(const AscendcReadOnlyInputs& read_only_inputs, Bytes bytes) {
  bool overlaps = false;
  for (uint32_t index = 0; index < read_only_inputs.range_count; ++index) {
    overlaps |= bytes.overlaps({read_only_inputs.ranges[index].begin, read_only_inputs.ranges[index].end});
  }
  return overlaps;
}

// Returns where the source can be read, or null if the copy is put off. The sizes span every burst.
__attribute__((noinline)) inline const char* apply_loans(pipe_t pipe, char* target, uint64_t target_bytes,
                                                         const char* source, uint64_t source_bytes, bool is_one_burst) {
  Core& core = *current_core;
  if (pipe == PIPE_MTE3) {
    // That write will end the lending halfway through this copy, which must not be reading lent memory then.
    if (overlaps_lent_memory(*core.hardware.read_only_inputs, Bytes::of(target, target_bytes))) repay(core);
    return core.loans.source_of(source, source_bytes);
  }
  const bool borrows = pipe == PIPE_MTE2 && is_one_burst && may_borrow(core, Bytes::of(source, source_bytes));
  if (borrows && core.loans.borrow_copy(target, source, source_bytes)) {
    core.streamer.wish_for_what_follows(source, source_bytes);
    return nullptr;
  }
  if (pipe != PIPE_MTE2) core.loans.flush(Bytes::of(source, source_bytes));
  const Bytes written = Bytes::of(target, target_bytes);
  is_one_burst ? core.loans.overwrite(written) : core.loans.flush(written);
  return source;
}

ASCENDC_INLINE void copy(pipe_t pipe, void* target, Extent to, const void* source, Extent from) {
  char* const into = static_cast<char*>(target);
  const char* start = static_cast<const char*>(source);
  if (current_core->hardware.read_only_inputs != nullptr) {
    start = apply_loans(pipe, into, to.span(), start, from.span(), to.count == 1);
    if (start == nullptr) return;
  }
  for (uint64_t burst = 0; burst < to.count; ++burst) {
    copy_burst(pipe, into + burst * to.pitch, start + burst * from.pitch, to.bytes);
  }
}

}  // namespace ascendc::engine
