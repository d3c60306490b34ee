// The vector and scalar primitives for a UB in registers. Each visits the slots that its operand covers, in a loop that
// is fully unrolled. Only a reduction and a read of one element exchange data between threads.
#pragma once

#include "../tree.h"
#include "../waiting.h"
#include "layout.h"

namespace ascendc::engine {

// Checks again what the layout analysis proved, in case the optimiser removed code there that it keeps here.
#define ASCENDC_RECHECK(condition) \
  if (!(condition)) ASCENDC_NEEDS_SHARED_MEMORY("the compiler could not repeat what it proved in the layout analysis")

// The layout analysis has ruled out every overrun that constants show. This catches those that depend on data.
template <class T>
ASCENDC_INLINE RegisterOperand<T> handle(Call call, const T*, uint32_t address, uint32_t buffer_base, uint64_t bytes) {
  const uint32_t offset = address - buffer_base, capacity = buffer_at(buffer_base).bytes;
  ASCENDC_RECHECK(bytes == 0 || buffer_at(buffer_base).element_bytes == sizeof(T));
  if (bytes != 0 && offset + bytes > capacity) {
    fault(call,
          "%llu bytes at offset %d leave their buffer of %u bytes. Check the count and the offset, or set "
          "ASCENDC_CUDA_MODE=plain to let it reach the next buffer.",
          bytes, int64_t{static_cast<int32_t>(offset)}, capacity);
  }
  return {buffer_base, offset / static_cast<uint32_t>(sizeof(T))};
}

template <class D, class Element, class... S>
ASCENDC_INLINE void map(RegisterOperand<D> dst, uint32_t count, Element element, RegisterOperand<S>... sources) {
  ASCENDC_RECHECK((((sources.first - dst.first) % kSlotLanes == 0) && ...));
  const RegisterRange target(dst, count);
  target.for_each_slot([&](uint32_t slot) __attribute__((always_inline)) {
    const auto pack_of = [&](auto source) __attribute__((always_inline)) {
      return RegisterRange(source, count)
          .read(slot + static_cast<int32_t>(source.first - dst.first) / int32_t{kSlotLanes});
    };
    target.update(slot, map_pack<kPackLanes, D>(element, pack_of(sources)...));
  });
}

template <class T, class Element>
ASCENDC_INLINE void generate(RegisterOperand<T> dst, uint32_t count, Element element) {
  const RegisterRange target(dst, count);
  target.for_each_slot([&](uint32_t slot) __attribute__((always_inline)) {
    Slot<T> pack;
#pragma unroll
    for (uint32_t lane = 0; lane < kPackLanes; ++lane) pack.lanes[lane] = element(target.position(slot) + lane);
    target.update(slot, pack);
  });
}

template <class T, class Combine, class Element>
ASCENDC_INLINE float reduce(RegisterOperand<T> source, uint32_t count, Combine combine, Element element) {
  constexpr uint32_t kWarps = kFixedThreads / kWarp;
  // To keep the tree's shape, the operand must start a slot, or be one subtree of a slot.
  ASCENDC_RECHECK(source.first % kSlotLanes == 0 || count <= (source.first & -source.first));
  const RegisterRange range(source, count);
  const auto warp_total = [&](uint32_t slot) __attribute__((always_inline)) {
    const Slot<T> pack = range.read(slot);
    const auto value_at = [&](uint32_t lane) {
      const float value = element(static_cast<float>(widened_lane(pack, lane)));
      return range.has_lane(slot, lane) ? value : +Combine::kIdentity;
    };
    return tree::reduce_warp(combine, tree::reduce_thread<kPackLanes>(combine, value_at));
  };
  const uint32_t first_slot = source.first / kSlotLanes;
  if (kWarps == 1 && count <= kSlotLanes) return tree::finished(combine, warp_total(first_slot));
  auto& partials = register_file::next_exchange<float[ASCENDC_CUDA_MAX_PARTIALS]>();
  range.for_each_slot([&](uint32_t slot) __attribute__((always_inline)) {
    const float total = warp_total(slot);
    if (lane() == 0) partials[(slot - first_slot) * kWarps + rank() / kWarp] = total;
  });
  sync_workers();
  return tree::reduce_partials(combine, partials, (count + kSlotLanes - 1) / kSlotLanes * kWarps);
}

template <class T>
ASCENDC_INLINE T load(RegisterOperand<T> source) {
  raise_skipped_copy();
  check_for_abort_if_due();
  using Bits = lang::Raw<T>;
  const RegisterRange range(RegisterOperand<Bits>{source.buffer_base, source.first}, 1);
  // Selected with masks, since the optimiser would turn a conditional into an array index, which needs a stack.
  Bits own = 0;
  range.for_each_slot([&](uint32_t slot) __attribute__((always_inline)) {
    const Slot<Bits> pack = range.read(slot);
#pragma unroll
    for (uint32_t lane = 0; lane < kPackLanes; ++lane)
      own |= pack.lanes[lane] & -Bits{lane == source.first % kPackLanes};
  });
  return __builtin_bit_cast(T, register_file::broadcast(source.first % kSlotLanes / kPackLanes, own));
}

template <class T>
ASCENDC_INLINE void store(RegisterOperand<T> dst, T value) {
  generate(dst, 1, [value](uint32_t) { return value; });
}

}  // namespace ascendc::engine
