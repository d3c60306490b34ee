// The operands of primitives, and the checks that an operand lies in memory that exists before an engine gets it.
#pragma once

#include <ascendc/block_observer.h>

#include "core_kinds.h"

namespace ascendc::lang {

// The address of a LocalTensor that has no buffer. Adding an offset to it still gives an address far outside UB.
inline constexpr uint32_t kUnbound = 1u << 31;

template <class Number>
constexpr Number round_up_to_block(Number bytes) {
  return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
}

// The parts of a Local's `tag`. TSCM lends part of a cube core's L1 to a vector core.
constexpr uint32_t tag_of(AscendcSpace space) { return uint32_t{space} << 8; }
inline constexpr uint32_t kMisalignmentBits = 0xFF, kIsLentToVectorCore = 1 << 16;

// The start of an operand in one of a core's own memories.
template <class T>
struct Local {
  using Element = T;

  constexpr Local operator+(uint64_t elements) const { return after(to_bytes<T>(elements)); }
  constexpr Local after(uint64_t bytes) const { return {static_cast<uint32_t>(address + bytes), buffer_base, tag}; }

  // For the few operands that need not start on a block.
  constexpr Local unaligned() const { return {address, buffer_base, tag & ~kMisalignmentBits}; }

  template <class U>
  constexpr Local<U> as() const {
    return {address, buffer_base, tag};
  }

  constexpr bool is_in_ub() const { return engine::kHasOnlyUb || tag <= kMisalignmentBits; }
  constexpr AscendcSpace space() const { return is_in_ub() ? ASCENDC_UB : AscendcSpace(tag >> 8 & 0xFF); }

  constexpr bool is_of_other_core() const {
    return ascendc_on_cube ? is_in_ub() : !is_in_ub() && (tag & kIsLentToVectorCore) == 0;
  }

  constexpr Place place() const {
    return {address, buffer_base, space(), static_cast<uint8_t>(tag), kElementBits<T>, kIsFloat<T>, kIsBfloat<T>};
  }

  uint32_t address;
  uint32_t buffer_base = Place::kNoBufferBase;
  // Place::misalignment in the low byte, and the space above that. Two narrower fields would leave padding, and g++
  // would then return a tensor by way of the stack.
  uint32_t tag = tag_of(ASCENDC_UB);
};

static_assert(sizeof(Local<float>) == 12, "A LocalTensor must fit in two registers.");

// The start of an operand in GM.
template <class T>
struct Global {
  using Element = T;

  static constexpr AscendcSpace space() { return ASCENDC_GM; }
  static constexpr bool is_of_other_core() { return false; }

  Global after(uint64_t bytes) const {
    return {reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(address) + bytes), buffer_base};
  }

  template <class U>
  Global<U> as() const {
    return {reinterpret_cast<U*>(address), buffer_base};
  }

  Place place() const {
    const uint64_t start = reinterpret_cast<uintptr_t>(address), base = reinterpret_cast<uintptr_t>(buffer_base);
    return {start, base, space(), 0, kElementBits<T>, kIsFloat<T>, kIsBfloat<T>};
  }

  T* address;
  const void* buffer_base;
};

// A UB operand of an instruction that has a mask, repeats and strides.
template <class T>
struct Strided {
  constexpr Local<T> at(uint32_t repeat, uint32_t lane) const { return start.after(strides.offset(repeat, lane)); }

  template <class U>
  constexpr Strided<U> as() const {
    return {start.template as<U>(), {strides.block, strides.repeat}};
  }

  Local<T> start;
  Strides<T> strides;
};

// Views a Local or a Strided as unsigned integers of the same size.
template <template <class> class Operand, class T>
constexpr auto raw(Operand<T> operand) -> decltype(operand.template as<Raw<T>>()) {
  return operand.template as<Raw<T>>();
}

// Turns a __ubuf__ pointer into an operand. A pointer that is not into UB gives an operand with no buffer.
template <class T>
ASCENDC_INLINE Local<T> local_at(T* pointer) {
  mark_vector_work();
  const uint64_t offset = reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(engine::ub());
  // No tensor lies this close after UB, so a pointer into GM is never taken for an offset, wherever memory is mapped.
  constexpr uint64_t kNearUb = 8 << 20;
  return {offset < kNearUb ? static_cast<uint32_t>(offset) : kUnbound};
}

// Clamps a count that is negative, or too large for any buffer, so that later arithmetic cannot overflow.
template <class T>
constexpr uint64_t bytes_of(int64_t count) {
  return to_bytes<T>(static_cast<uint64_t>(count) >> 40 != 0 ? uint64_t{1} << 40 : count);
}

constexpr bool is_unbound(uint32_t address) { return address >= kUnbound / 2 && address < kUnbound + kUnbound / 2; }

ASCENDC_FAULTS __attribute__((cold, noinline)) inline void unbound_fault(Call call) {
  engine::fault(call, "a LocalTensor has no buffer. Assign it from AllocTensor, DeQue or Get first.");
}

// Whether a call on these operands is the other kind of core's work, which this core skips.
template <class... Starts>
ASCENDC_INLINE bool is_for_other_core(Call call, const Starts&... operands) {
  if (!(... || operands.is_of_other_core())) return false;
  // Either core would skip a call that has an operand on each, so the vector core goes on and faults.
  const auto is_of_this_core = [](const auto& start) {
    return start.space() != ASCENDC_GM && !start.is_of_other_core();
  };
  if (!ascendc_on_cube && (... || is_of_this_core(operands))) return false;
  if (ascendc_on_cube && (... || (operands.space() == ASCENDC_UB && is_unbound(operands.place().address))) &&
      (engine::cores_per_block(kOtherCore) == 0 || (... || is_of_this_core(operands)))) {
    unbound_fault(call);
  }
  require_other_core(call);
  return true;
}

// The pipe that copies from one memory to another.
ASCENDC_INLINE pipe_t route(Call call, AscendcSpace from, AscendcSpace to) {
  if (kRoutes[from][to] == kNoRoute) {
    engine::fault(call,
                  "an A2 cannot copy from %s to %s. Data goes from GM through L1 to L0A and L0B, and from L0C to GM "
                  "or L1. Cube and vector cores exchange it through GM.",
                  kSpaces[from].name, kSpaces[to].name);
  }
  return kRoutes[from][to];
}

ASCENDC_FAULTS __attribute__((cold, noinline)) inline void not_in_ub_fault(Call call, AscendcSpace space) {
  engine::fault(call, "an operand is in %s, and this call reaches only UB. Pass the data through GM.",
                kSpaces[space].name);
}

ASCENDC_FAULTS __attribute__((cold, noinline)) inline void ub_fault(Call call, uint32_t address, uint64_t bytes) {
  if (is_unbound(address)) unbound_fault(call);
  if ((bytes | address) >> 31 != 0) {
    engine::fault(call, "UB overflow: the count or index is negative, or has wrapped around. [ub-overflow]");
  }
  if (address + bytes <= engine::ub_capacity()) {
    engine::fault(call,
                  "%llu bytes at offset %u run past the last buffer, where this engine ends UB. Reserve them with "
                  "InitBuffer, or set ASCENDC_CUDA_MODE=scalar. [ub-overflow]",
                  static_cast<unsigned long long>(bytes), address);
  }
  if (const auto excess = engine::excess_reservation(); excess.file != nullptr && address < excess.bytes) {
    engine::fault(call,
                  "UB overflow: %llu bytes at offset %u run past the %u bytes of UB. The kernel reserves %u bytes, and "
                  "the InitBuffer at %s:%d is the first that does not fit. Use smaller tiles or fewer buffers. "
                  "[ub-overflow]",
                  static_cast<unsigned long long>(bytes), address, engine::ub_capacity(), excess.bytes, excess.file,
                  excess.line);
  }
  engine::fault(call,
                "UB overflow: %llu bytes at offset %u run past the %u bytes of UB. Check the count and the offset, and "
                "that the buffers of InitBuffer add up to no more than UB. [ub-overflow]",
                static_cast<unsigned long long>(bytes), address, engine::ub_capacity());
}

// For bytes whose accesses no engine sees, but which InitBuffer may have put past the end of UB.
ASCENDC_INLINE void require_within_ub(Call call, uint32_t address, uint32_t bytes) {
  if (address < kUnbound / 2 && bytes != 0 && uint64_t{address} + bytes > engine::ub_capacity()) {
    ub_fault(call, address, bytes);
  }
}

template <class T>
ASCENDC_INLINE void check_alignment(Call call, Local<T> operand) {
  if (engine::kNeedsAlignment && operand.address % alignof(T) != 0) {
    engine::fault(call, "offset %u of UB splits an element. Cast only a view that starts on one.", operand.address);
  }
}

// Returns a pointer to an operand, or faults if its bytes are not all inside UB.
template <class T>
ASCENDC_INLINE T* checked_pointer(Call call, Local<T> operand, uint64_t bytes) {
  if (!operand.is_in_ub()) not_in_ub_fault(call, operand.space());
  check_alignment(call, operand);
  if (!ascendc_on_cube && __builtin_expect(operand.address + bytes > engine::ub_bytes(), 0) && bytes != 0) {
    ub_fault(call, operand.address, bytes);
  }
  return reinterpret_cast<T*>(engine::ub() + operand.address);
}

// The same, after completing any copy into those bytes that the engine has deferred.
template <class T>
ASCENDC_INLINE T* flushed_pointer(Call call, Local<T> operand, uint64_t bytes) {
  T* const pointer = checked_pointer(call, operand, bytes);
  engine::flush(pointer, bytes);
  return pointer;
}

template <class T>
ASCENDC_INLINE Repeated<T> flushed_pointer(Call call, Strided<T> operand, const Lanes& lanes) {
  check_alignment(call, operand.start);
  return {flushed_pointer(call, operand.start.template as<uint8_t>(), operand.strides.span(lanes)), operand.strides};
}

// While a kernel is observed, GM bounds are left to the checker, which is stricter and explains more.
template <class T>
ASCENDC_INLINE T* flushed_pointer(Call call, Global<T> operand, uint64_t bytes) {
  if (bytes != 0 && !engine::observer()) engine::check_access(call, operand.buffer_base, operand.address, bytes);
  engine::allow_for_polling(call);
  return operand.address;
}

// Returns a pointer to bytes in one of the cube unit's memories, or faults if they are not all inside it.
__attribute__((noinline)) inline uint8_t* cube_pointer(Call call, Local<uint8_t> operand, uint64_t bytes) {
  const AscendcLocalMemory memory = engine::memory(operand.space());
  const char* const name = kSpaces[operand.space()].name;
  if (operand.is_of_other_core()) not_in_ub_fault(call, operand.space());
  if (!ascendc_on_cube) require_other_core(call);
  if (operand.address + bytes > memory.bytes && bytes != 0) {
    engine::fault(call,
                  "%llu bytes at offset %u run past the %u bytes of %s. Check the sizes and strides, which count whole "
                  "fractals, and that the buffers of InitBuffer fit. [cube-overflow]",
                  static_cast<unsigned long long>(bytes), operand.address, memory.bytes, name);
  }
  return memory.start + operand.address;
}

template <class T>
ASCENDC_INLINE T* pointer_in_any_memory(Call call, Local<T> operand, uint64_t bytes) {
  if (operand.is_in_ub()) return flushed_pointer(call, operand, bytes);
  check_alignment(call, operand);
  return reinterpret_cast<T*>(cube_pointer(call, operand.template as<uint8_t>(), bytes));
}

template <class T>
ASCENDC_INLINE T* pointer_in_any_memory(Call call, Global<T> operand, uint64_t bytes) {
  return flushed_pointer(call, operand, bytes);
}

// Checks and flushes an operand, and returns the engine's handle, which is a pointer unless UB is in registers.
template <class T>
ASCENDC_INLINE auto resolve(Call call, Local<T> operand, uint64_t bytes) {
  return engine::handle(call, flushed_pointer(call, operand, bytes), operand.address, operand.buffer_base, bytes);
}

template <class T>
ASCENDC_INLINE T* resolve(Call call, Global<T> operand, uint64_t bytes) {
  return flushed_pointer(call, operand, bytes);
}

// For the counted map, reduce and copy. The engine flushes their operands itself, and only if it must.
template <class T>
ASCENDC_INLINE auto resolve_without_flush(Call call, Local<T> operand, uint64_t bytes) {
  return engine::handle(call, checked_pointer(call, operand, bytes), operand.address, operand.buffer_base, bytes);
}

template <class T>
ASCENDC_INLINE auto resolve_for_copy(Call call, Use, Local<T> start, uint64_t bytes) {
  if constexpr (!engine::kHasOnlyUb) {
    if (!start.is_in_ub()) return reinterpret_cast<T*>(cube_pointer(call, start.template as<uint8_t>(), bytes));
  }
  return resolve_without_flush(call, start, bytes);
}

// An engine may delay the fault for a bad source, provided that it skips the copy.
template <class T>
ASCENDC_INLINE T* resolve_for_copy(Call call, Use use, Global<T> start, uint64_t bytes) {
  if (use != Use::kRead) return resolve(call, start, bytes);
  if (bytes != 0 && !engine::observer()) engine::check_source_of_copy(call, start.buffer_base, start.address, bytes);
  engine::allow_for_polling(call);
  return start.address;
}

}  // namespace ascendc::lang
