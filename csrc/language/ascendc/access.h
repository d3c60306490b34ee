// Turns an operand into a pointer for the engine, once it is known to lie in memory that exists and the observer has
// been told.
#pragma once

#include <ascendc/engine.h>

#include "call.h"
#include "lanes.h"
#include "observer.h"

namespace ascendc::lang {

// The address of a LocalTensor that has no buffer. Offsets from it stay far outside UB.
inline constexpr uint32_t kUnbound = 1u << 31;

template <class Number>
constexpr Number round_up_to_block(Number bytes) {
  return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
}

// The start of a UB operand.
template <class T>
struct Local {
  constexpr Local operator+(uint64_t elements) const { return after(to_bytes<T>(elements)); }
  constexpr Local after(uint64_t bytes) const { return {static_cast<uint32_t>(address + bytes)}; }

  template <class U>
  constexpr Local<U> as() const {
    return {address};
  }

  uint32_t address;
};

// A UB operand of an instruction with repeats.
template <class T>
struct Strided {
  constexpr Local<T> at(uint32_t repeat, uint32_t lane) const { return start.after(strides.offset(repeat, lane)); }

  template <class U>
  constexpr Strided<U> as() const {
    return {{start.address}, {strides.block, strides.repeat}};
  }

  Local<T> start;
  Strides<T> strides;
};

template <class T>
constexpr Local<Raw<T>> raw(Local<T> operand) {
  return operand.template as<Raw<T>>();
}

template <class T>
constexpr Strided<Raw<T>> raw(Strided<T> operand) {
  return operand.template as<Raw<T>>();
}

// The operand that a __ubuf__ pointer points to. One that points elsewhere has no buffer.
template <class T>
ASCENDC_INLINE Local<T> local_at(T* pointer) {
  const uint64_t offset = reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(engine::ub());
  return {offset < kUnbound / 2 ? static_cast<uint32_t>(offset) : kUnbound};
}

// Counts that are negative, or too large for any buffer, all become one value that cannot overflow.
template <class T>
constexpr uint64_t bytes_of(int64_t count) {
  return to_bytes<T>(static_cast<uint64_t>(count) >> 40 != 0 ? uint64_t{1} << 40 : count);
}

// What is left of a value in an instruction's field of so many bits.
template <uint32_t kBits>
ASCENDC_INLINE uint32_t fit(Call call, const char* field, uint64_t value) {
  constexpr uint64_t kLargest = (uint64_t{1} << kBits) - 1;
  observer::limit(call, field, value, kLargest);
  return value & kLargest;
}

[[noreturn]] __attribute__((cold, noinline)) inline void ub_fault(Call call, uint32_t address, uint64_t bytes) {
  if (address >= kUnbound / 2 && address < kUnbound + kUnbound / 2) {
    engine::fault(call, "a LocalTensor has no buffer. Assign it from AllocTensor, DeQue or Get first.");
  }
  if ((bytes | address) >> 31 != 0)
    engine::fault(call, "UB overflow: the count or index is negative, or has wrapped around.");
  engine::fault(call,
                "UB overflow: %llu bytes at offset %u run past the %u bytes of UB. Check the count and the offset.",
                static_cast<unsigned long long>(bytes), address, engine::ub_bytes());
}

ASCENDC_INLINE uint8_t* inside_ub(Call call, uint32_t address, uint64_t bytes) {
  if (__builtin_expect(address + bytes > engine::ub_bytes(), 0) && bytes != 0) ub_fault(call, address, bytes);
  return engine::ub() + address;
}

template <class T>
ASCENDC_INLINE T* touch(Call call, pipe_t pipe, Use use, Local<T> operand, Extent extent) {
  uint8_t* const start = inside_ub(call, operand.address, extent.span());
  observer::access(call, pipe, Space::kUb, use, operand.address, extent);
  return reinterpret_cast<T*>(start);
}

template <class T>
ASCENDC_INLINE Repeated<T> touch(Call call, Use use, Strided<T> operand, const Lanes& lanes) {
  uint8_t* const start = inside_ub(call, operand.start.address, operand.strides.span(lanes));
  if constexpr (observer::kIsPresent) {
    lanes.for_each_run(operand.strides.run_lanes(), [&](uint32_t repeat, uint32_t first, uint32_t count) {
      const uint64_t bits = first * kElementBits<T> % 8 + count * kElementBits<T>;
      observer::access(call, PIPE_V, Space::kUb, use, operand.at(repeat, first).address, {(bits + 7) / 8});
    });
  }
  return {start, operand.strides};
}

template <class T>
ASCENDC_INLINE T* touch(Call call, pipe_t pipe, Use use, T* operand, Extent extent) {
  const bool is_write = use == Use::kWrite || use == Use::kAtomic;
  if (const char* wrong = extent.span() == 0 ? nullptr : engine::judge_access(operand, extent.span(), is_write)) {
    engine::fault(call, "%s", wrong);
  }
  if (!is_write) engine::allow_for_polling(call);
  observer::access(call, pipe, Space::kGm, use, reinterpret_cast<uintptr_t>(operand), extent);
  return operand;
}

}  // namespace ascendc::lang
