// The few things that a kernel can do to memory. Each keeps the access inside memory that exists, tells the observer,
// and hands plain pointers to the engine. No other part of the language touches UB or GM.
#pragma once

#include <ascendc/engine.h>

#include "call.h"
#include "numbers.h"
#include "observer.h"

namespace ascendc::lang {

inline constexpr uint32_t kBlockBytes = 32;
// The address of a LocalTensor that has no buffer. Offsets from it stay far outside UB.
inline constexpr uint32_t kUnbound = 1u << 31;

template <class Number>
constexpr Number round_up_to_block(Number bytes) {
  return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
}

// The start of a UB operand.
template <class T>
struct Local {
  uint32_t address;
};

// Counts that are negative, or too large for any buffer, all become one value that cannot overflow.
template <class T>
constexpr uint64_t bytes_of(int64_t count) {
  return to_bytes<T>(static_cast<uint64_t>(count) >> 40 != 0 ? uint64_t{1} << 40 : count);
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

template <class T>
ASCENDC_INLINE T* touch(Call call, pipe_t pipe, Use use, Local<T> operand, Extent extent) {
  if (__builtin_expect(operand.address + extent.span() > engine::ub_bytes(), 0)) {
    ub_fault(call, operand.address, extent.span());
  }
  observer::access(call, pipe, Space::kUb, use, operand.address, extent);
  return reinterpret_cast<T*>(engine::ub() + operand.address);
}

template <class T>
ASCENDC_INLINE T* touch(Call call, pipe_t pipe, Use use, T* operand, Extent extent) {
  const bool is_write = use == Use::kWrite || use == Use::kAtomic;
  if (const char* wrong = extent.span() == 0 ? nullptr : engine::judge_access(operand, extent.span(), is_write)) {
    engine::fault(call, "%s", wrong);
  }
  observer::access(call, pipe, Space::kGm, use, reinterpret_cast<uintptr_t>(operand), extent);
  return operand;
}

// dst[i] = element(sources[i]...), in each operand's Wide type.
template <class D, class Element, class... S>
ASCENDC_INLINE void map(Call call, int64_t count, Element element, Local<D> dst, Local<S>... sources) {
  const auto run = [&](const S*... from) __attribute__((always_inline)) {
    engine::map(touch(call, PIPE_V, Use::kWrite, dst, {bytes_of<D>(count)}), count, element, from...);
  };
  run(touch(call, PIPE_V, Use::kRead, sources, {bytes_of<S>(count)})...);
}

// dst[i] = element(i), as a T.
template <class T, class Element>
ASCENDC_INLINE void generate(Call call, pipe_t pipe, int64_t count, Element element, Local<T> dst) {
  engine::generate(touch(call, pipe, Use::kWrite, dst, {bytes_of<T>(count)}), count, element);
}

// Combines the elements as a tree, in an order that depends on nothing but the count.
template <class T, class Combine>
ASCENDC_INLINE Wide<T> reduce(Call call, int64_t count, Wide<T> identity, Combine combine, Local<T> source) {
  return engine::reduce(touch(call, PIPE_V, Use::kRead, source, {bytes_of<T>(count)}), count, identity, combine);
}

// The position of the first element that matches, or 0.
template <class T, class Matches>
ASCENDC_INLINE uint32_t find(Call call, int64_t count, Matches matches, Local<T> source) {
  return engine::find(touch(call, PIPE_V, Use::kRead, source, {bytes_of<T>(count)}), count, matches);
}

// Either side is a Local or a GM pointer. The two extents differ at most in pitch.
template <class Target, class Source>
ASCENDC_INLINE void copy(Call call, pipe_t pipe, Target target, Extent target_extent, Source source,
                         Extent source_extent) {
  const bool is_atomic = pipe == PIPE_MTE3 && engine::has_atomic_mode();
  const void* from = touch(call, pipe, Use::kRead, source, source_extent);
  void* to = touch(call, pipe, is_atomic ? Use::kAtomic : Use::kWrite, target, target_extent);
  engine::copy(pipe, to, target_extent, from, source_extent);
}

template <class T, class Operand>
ASCENDC_INLINE T load(Call call, pipe_t pipe, Operand operand) {
  static_assert(kElementBits<T> != 4, "An int4b_t has no address of its own. Cast the tensor to half first.");
  return engine::load(touch(call, pipe, Use::kRead, operand, {sizeof(T)}));
}

template <class Operand, class T>
ASCENDC_INLINE void store(Call call, pipe_t pipe, Operand operand, T value) {
  engine::store(touch(call, pipe, Use::kWrite, operand, {sizeof(T)}), value);
}

// An engine finishes each primitive before it starts the next, so ordering between pipes concerns only the observer.
ASCENDC_INLINE void sync(Call call, SyncStep step, pipe_t from, pipe_t to, int event) {
  observer::sync(call, step, from, to, event);
}

}  // namespace ascendc::lang
