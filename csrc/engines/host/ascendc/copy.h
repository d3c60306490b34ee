// Copies, and access to single elements. GM need not be aligned, so elements move through memcpy.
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
void combine_atomically(void* target, const void* source, uint64_t bytes) {
  using Bits = lang::Raw<T>;
  for (uint64_t index = 0; index < bytes / sizeof(T); ++index) {
    Bits* element = static_cast<Bits*>(target) + index;
    const auto operand = lang::widen(static_cast<const T*>(source)[index]);
    Bits old = __atomic_load_n(element, __ATOMIC_RELAXED), next;
    do {
      next = __builtin_bit_cast(Bits, static_cast<T>(Combine{}(lang::widen(__builtin_bit_cast(T, old)), operand)));
    } while (!__atomic_compare_exchange_n(element, &old, next, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
  }
}

template <class T, class Combine>
void set_atomic_mode() {
  current_core->atomic_copy = &combine_atomically<T, Combine>;
}

inline void clear_atomic_mode() { current_core->atomic_copy = nullptr; }
ASCENDC_INLINE bool has_atomic_mode() { return current_core->atomic_copy != nullptr; }

// If this were inlined at every copy, it would take a third of a kernel's build time.
__attribute__((noinline)) inline void copy_burst(Route route, char* target, const char* source, uint64_t bytes) {
  Core& core = *current_core;
  if (route == Route::kToGm && core.atomic_copy != nullptr) {
    finish_copies_out();
    core.atomic_copy(target, source, bytes);
  } else if (route == Route::kFromGm && core.hardware.exceeds_caches) {
    core.streamer.copy_in(target, source, bytes);
  } else if (route == Route::kToGm && core.hardware.exceeds_caches) {
    core.streamer.copy_out(target, source, bytes);
  } else {
    __builtin_memmove(target, source, bytes);
  }
}

// Whether the runtime keeps `source` read-only. If so, this also registers the block as one that defers copies.
inline bool may_defer(Core& core, Bytes source) {
  AscendcReadOnlyInputs& read_only_inputs = *core.hardware.read_only_inputs;
  bool is_read_only = false;
  for (uint32_t index = 0; index < read_only_inputs.range_count; ++index) {
    is_read_only |= Bytes{read_only_inputs.ranges[index].begin, read_only_inputs.ranges[index].end}.holds(source);
  }
  if (is_read_only && !core.is_deferring && !__atomic_load_n(&read_only_inputs.must_flush, __ATOMIC_RELAXED)) {
    core.is_deferring = true;
    __atomic_add_fetch(&read_only_inputs.deferring_blocks, 1, __ATOMIC_SEQ_CST);
  }
  if (__atomic_load_n(&read_only_inputs.must_flush, __ATOMIC_SEQ_CST)) flush_all(core);
  return is_read_only && core.is_deferring;
}

inline bool overlaps_read_only_input(const AscendcReadOnlyInputs& read_only_inputs, Bytes bytes) {
  bool overlaps = false;
  for (uint32_t index = 0; index < read_only_inputs.range_count; ++index) {
    overlaps |= bytes.overlaps({read_only_inputs.ranges[index].begin, read_only_inputs.ranges[index].end});
  }
  return overlaps;
}

// Defers a copy and returns null, or else flushes what the copy depends on and returns where to read its source. The
// sizes span every burst.
__attribute__((noinline)) inline const char* prepare_copy(Route route, char* target, uint64_t target_bytes,
                                                          const char* source, uint64_t source_bytes,
                                                          bool is_one_burst) {
  Core& core = *current_core;
  if (route == Route::kToGm) {
    // Writing a read-only input makes all inputs writable midway through this copy, so it must not be reading one.
    if (overlaps_read_only_input(*core.hardware.read_only_inputs, Bytes::of(target, target_bytes))) flush_all(core);
    return core.deferred.source_of(source, source_bytes);
  }
  const bool defers = route == Route::kFromGm && is_one_burst && may_defer(core, Bytes::of(source, source_bytes));
  if (defers && core.deferred.defer_copy(target, source, source_bytes)) {
    core.streamer.prefetch_after(source, source_bytes);
    return nullptr;
  }
  if (route != Route::kFromGm) core.deferred.flush(Bytes::of(source, source_bytes));
  const Bytes written = Bytes::of(target, target_bytes);
  is_one_burst ? core.deferred.overwrite(written) : core.deferred.flush(written);
  return source;
}

ASCENDC_INLINE void copy(Route route, void* target, Extent to, const void* source, Extent from) {
  char* const into = static_cast<char*>(target);
  const char* start = static_cast<const char*>(source);
  if (current_core->hardware.read_only_inputs != nullptr) {
    start = prepare_copy(route, into, to.span(), start, from.span(), to.count == 1);
    if (start == nullptr) return;
  }
  for (uint64_t burst = 0; burst < to.count; ++burst) {
    copy_burst(route, into + burst * to.pitch, start + burst * from.pitch, to.bytes);
  }
}

}  // namespace ascendc::engine
