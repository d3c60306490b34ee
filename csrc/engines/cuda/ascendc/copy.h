// Copies, and access to single elements, unless UB is in registers. A copy moves 16 bytes per thread at a time where it
// is aligned. Reads of GM bypass the L1 cache, which does not see other blocks' writes.
#pragma once

#include "waiting.h"

namespace ascendc::engine {

template <class T>
ASCENDC_INLINE T load(const T* address) {
  static_assert(sizeof(T) <= 8, "On the cuda engine, GetValue takes elements of up to 8 bytes. Read it by fields.");
  if constexpr (kMode == Mode::kEffectAnalysis) return opaque_data<T>();
  check_for_abort_if_due();
  // Another block may be changing GM, and all threads must get the same value, so only one reads it.
  if (kIsInRegisters || !__isShared(address)) return run_once([=] { return load_volatile<T>(address); });
  wait_for_primitives();
  return *address;
}

template <class T>
ASCENDC_INLINE void store(T* address, T value) {
  if constexpr (kMode == Mode::kEffectAnalysis) return annotate_cube_work();
  wait_for_primitives();
  if (is_leader()) store_unaligned(address, value);
  if (kIsInRegisters || !__isShared(address))
    sync_scalar_code();  // The scalar code may read it back through a pointer.
}

template <class T, class Combine>
ASCENDC_INLINE void combine_into(T* target, T value) {
  if constexpr (lang::kIsOneOf<T, int32_t> && std::is_same_v<Combine, element::Total>) {
    atomicAdd(target, value);
  } else {
    // The GPU's own addition flushes subnormals to zero, which changes no sum with a value this large.
    if constexpr (std::is_same_v<void(T, Combine), void(float, element::Total)>) {
      if (cuda::magnitude(value) >= 0x1p-100f) return void(atomicAdd(target, value));
    }
    const uintptr_t address = reinterpret_cast<uintptr_t>(target);
    uint32_t* const word = reinterpret_cast<uint32_t*>(address & ~uintptr_t{3});
    const uint32_t shift = address % 4 * 8, field = ~0u >> (32 - 8 * sizeof(T)) << shift;
    for (uint32_t seen = load_volatile(word), expected = ~seen; seen != expected;) {
      const T old = __builtin_bit_cast(T, static_cast<lang::Raw<T>>(seen >> shift));
      const uint32_t bits = lang::raw(static_cast<T>(Combine{}(lang::widen(old), lang::widen(value))));
      expected = seen;
      seen = atomicCAS(word, expected, (expected & ~field) | bits << shift);
    }
  }
}

// An atomic mode is a number for each element type and operation, since a function pointer would need a stack.
template <class... Types>
struct AtomicModesOf {
  static constexpr uint32_t kPerType = 4;

  template <class T, class Combine>
  static constexpr uint32_t number() {
    uint32_t position = 0, found = 0;
    ((++position, found = std::is_same_v<T, Types> ? position : found), ...);
    return kPerType * found + std::is_same_v<Combine, element::Larger> + 2 * std::is_same_v<Combine, element::Smaller>;
  }

  __attribute__((noinline)) static void copy(uint32_t mode, uint8_t* target, const uint8_t* source, uint32_t bytes) {
    (copy_if<Types, element::Total>(mode, target, source, bytes), ...);
    (copy_if<Types, element::Larger>(mode, target, source, bytes), ...);
    (copy_if<Types, element::Smaller>(mode, target, source, bytes), ...);
  }

  template <class T, class Combine>
  ASCENDC_INLINE static void copy_if(uint32_t mode, uint8_t* target, const uint8_t* source, uint32_t bytes) {
    if (mode != number<T, Combine>()) return;
#pragma unroll 1
    for (uint32_t index = rank(); index < bytes / sizeof(T); index += worker_count()) {
      combine_into<T, Combine>(reinterpret_cast<T*>(target) + index, reinterpret_cast<const T*>(source)[index]);
    }
  }
};

using AtomicModes = AtomicModesOf<float, lang::Half, lang::Bfloat, int32_t, int16_t, int8_t>;

template <class T, class Combine>
ASCENDC_INLINE void set_atomic_mode() {
  core.atomic_mode = AtomicModes::number<T, Combine>();
}

ASCENDC_INLINE void clear_atomic_mode() { core.atomic_mode = 0; }
ASCENDC_INLINE bool has_atomic_mode() { return core.atomic_mode != 0; }

// A strided copy. One side is always in a core's own memory, so `bytes` and `count` fit in 32 bits.
struct Bursts {
  // Calls move(target, source) for each whole kUnit bytes from `first` on, spread over the workers.
  template <uint32_t kUnit, class Move>
  ASCENDC_INLINE void for_each(uint32_t first, Move move) const {
    const uint32_t each = (bytes - first) / kUnit;
    if (count == 1) {
#pragma unroll kUnrolling
      for (uint32_t index = first + rank() * kUnit; index + kUnit <= bytes; index += worker_count() * kUnit) {
        move(target + index, source + index);
      }
      return;
    }
#pragma unroll 1
    for (uint32_t unit = rank(); unit < each * count; unit += worker_count()) {
      const uint32_t burst = unit / each, index = first + unit % each * kUnit;
      move(target + burst * target_pitch + index, source + burst * source_pitch + index);
    }
  }

  ASCENDC_INLINE uint32_t alignment_bits() const {
    const uint32_t starts = reinterpret_cast<uintptr_t>(target) | reinterpret_cast<uintptr_t>(source);
    return count == 1 ? starts : starts | target_pitch | source_pitch;
  }

  uint8_t* target;
  const uint8_t* source;
  uint64_t target_pitch, source_pitch;
  uint32_t bytes, count;
};

template <class Unit>
ASCENDC_INLINE void move_units(const Bursts& bursts, uint32_t first) {
  bursts.for_each<sizeof(Unit)>(first, [](uint8_t* to, const uint8_t* from) {
    *reinterpret_cast<Unit*>(to) = *reinterpret_cast<const volatile Unit*>(from);
  });
}

// Copies each burst from byte `first` on, in the widest unit that its alignment allows.
__attribute__((noinline)) inline void copy_rest(Bursts bursts, uint32_t first) {
  const uint32_t bits = bursts.alignment_bits() | bursts.bytes;
  if (bits % 4 == 0) return move_units<uint32_t>(bursts, first);
  if (bits % 2 == 0) return move_units<uint16_t>(bursts, first);
  move_units<uint8_t>(bursts, first);
}

// One warp copies a burst at a time, in the direction that memmove would.
__attribute__((noinline)) inline void copy_overlapping(Bursts bursts) {
  for (uint32_t burst = 0; rank() < kWarp && burst < bursts.count; ++burst) {
    uint8_t* const to = bursts.target + burst * bursts.target_pitch;
    const uint8_t* const from = bursts.source + burst * bursts.source_pitch;
    for (uint32_t done = 0; done < bursts.bytes; done += kWarp) {
      const bool is_mine = done + lane() < bursts.bytes;
      const uint32_t index = to < from ? done + lane() : bursts.bytes - 1 - done - lane();
      const uint8_t byte = is_mine ? from[index] : 0;
      __syncwarp();
      if (is_mine) to[index] = byte;
      __syncwarp();
    }
  }
}

ASCENDC_INLINE uint4 load_16_bytes(const void* address) {
  uint4 words;
  asm volatile("ld.cg.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
               : "l"(address)
               : "memory");
  return words;
}

// The cube unit's memories are in the GPU's global memory, which cp.async cannot write.
__attribute__((noinline)) inline void copy_to_cube_memory(Bursts bursts) {
  const uint32_t whole = bursts.alignment_bits() % 16 == 0 ? bursts.bytes & ~15u : 0;
  const auto move = [](uint8_t* to, const uint8_t* from) { *reinterpret_cast<uint4*>(to) = load_16_bytes(from); };
  if (whole != 0) bursts.for_each<16>(0, move);
  if (whole != bursts.bytes) copy_rest(bursts, whole);
}

// A copy from GM is asynchronous. It still waits for earlier ones, since two to the same bytes may land in either
// order.
template <bool kIsFromGm>
ASCENDC_INLINE void copy_disjoint(Bursts bursts) {
  run_on_workers([=] {
    // cp.async reads only global memory, and tiling data is among the kernel's parameters.
    const uint32_t whole =
        bursts.alignment_bits() % 16 == 0 && (!kIsFromGm || __isGlobal(bursts.source)) ? bursts.bytes & ~15u : 0;
    if (whole != 0) {
      bursts.for_each<16>(0, [](uint8_t* to, const uint8_t* from) {
        if constexpr (kIsFromGm) {
          const uint32_t place = __cvta_generic_to_shared(to);
          asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(place), "l"(from) : "memory");
        } else {
          *reinterpret_cast<uint4*>(to) = *reinterpret_cast<const uint4*>(from);
        }
      });
    }
    if (whole != bursts.bytes) copy_rest(bursts, whole);
  });
}

ASCENDC_INLINE bool overlap(const void* a, uint32_t a_bytes, const void* b, uint32_t b_bytes) {
  const uint32_t first = __cvta_generic_to_shared(a), second = __cvta_generic_to_shared(b);
  return first < second + b_bytes && second < first + a_bytes;
}

ASCENDC_INLINE void copy(Route route, void* target, Extent to, const void* source, Extent from) {
  if constexpr (kMode == Mode::kEffectAnalysis) return annotate_cube_work();
  const Bursts bursts{static_cast<uint8_t*>(target),   static_cast<const uint8_t*>(source), to.pitch, from.pitch,
                      static_cast<uint32_t>(to.bytes), static_cast<uint32_t>(to.count)};
  if constexpr (!kHasOnlyUb) {
    if (route != Route::kToGm && !__isShared(target)) return run_on_workers([=] { copy_to_cube_memory(bursts); });
  }
  if (route == Route::kFromGm) return copy_disjoint</*kIsFromGm=*/true>(bursts);
  if (const uint32_t mode = core.atomic_mode; route == Route::kToGm && mode != 0) {
    run_on_workers([=] {
      for (uint32_t burst = 0; burst < bursts.count; ++burst) {
        AtomicModes::copy(mode, bursts.target + burst * bursts.target_pitch,
                          bursts.source + burst * bursts.source_pitch, bursts.bytes);
      }
    });
  } else if (route != Route::kToGm && overlap(target, to.span(), source, from.span())) {
    run_on_workers([=] { copy_overlapping(bursts); });
  } else {
    copy_disjoint</*kIsFromGm=*/false>(bursts);
  }
  if (route == Route::kToGm) sync_scalar_code();  // The scalar code may read it back through a pointer.
}

}  // namespace ascendc::engine
