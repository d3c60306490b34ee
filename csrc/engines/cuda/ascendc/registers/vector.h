// The vector and scalar primitives, on registers.
#pragma once

#include "../polling.h"
#include "../tree.h"
#include "layout.h"

namespace ascendc::engine {

// The survey has ruled out every overrun that constants show. What it has proved is checked again in this file, in case
// the compiler kept code here that it dropped there.
#define ASCENDC_SURVEYED(condition) \
  if (!(condition)) ASCENDC_UNFIT("the compiler could not repeat what it proved in the survey")

template <class T>
ASCENDC_INLINE Held<T> handle(Call call, const T*, uint32_t address, uint32_t buffer_base, uint64_t bytes) {
  const uint32_t offset = address - buffer_base, room = buffer_at(buffer_base).bytes;
  ASCENDC_SURVEYED(bytes == 0 || buffer_at(buffer_base).element_bytes == sizeof(T));
  if (bytes != 0 && offset + bytes > room) {
    fault(call,
          "%llu bytes at offset %d leave their buffer of %u bytes. Check the count and the offset, or set "
          "ASCENDC_CUDA_MODE=plain to let it reach the next buffer.",
          bytes, int64_t{static_cast<int32_t>(offset)}, room);
  }
  return {buffer_base, offset / static_cast<uint32_t>(sizeof(T))};
}

template <class D, class Element, class... S>
ASCENDC_INLINE void map(Held<D> dst, uint32_t count, Element element, Held<S>... sources) {
  ASCENDC_SURVEYED((((sources.first - dst.first) % kSlotLanes == 0) && ...));
  const Stretch target(dst, count);
  target.for_each_slot([&](uint32_t slot) __attribute__((always_inline)) {
    const auto pack_of = [&](auto source) __attribute__((always_inline)) {
      return Stretch(source, count).read(slot + static_cast<int32_t>(source.first - dst.first) / int32_t{kSlotLanes});
    };
    target.update(slot, map_pack<kPackLanes, D>(element, pack_of(sources)...));
  });
}

template <class T, class Element>
ASCENDC_INLINE void generate(Held<T> dst, uint32_t count, Element element) {
  const Stretch target(dst, count);
  target.for_each_slot([&](uint32_t slot) __attribute__((always_inline)) {
    Slot<T> pack;
#pragma unroll
    for (uint32_t lane = 0; lane < kPackLanes; ++lane) pack.lanes[lane] = element(target.position(slot) + lane);
    target.update(slot, pack);
  });
}

template <class T, class Combine, class Element>
ASCENDC_INLINE float reduce(Held<T> source, uint32_t count, Combine combine, Element element) {
  constexpr uint32_t kWarps = kFixedThreads / kWarp;
  // It must start a slot, or be a branch of one slot's tree.
  ASCENDC_SURVEYED(source.first % kSlotLanes == 0 || count <= (source.first & -source.first));
  const Stretch stretch(source, count);
  const auto total_of_warp = [&](uint32_t slot) __attribute__((always_inline)) {
    const Slot<T> pack = stretch.read(slot);
    const auto value_at = [&](uint32_t lane) {
      const float value = element(static_cast<float>(widened_lane(pack, lane)));
      return stretch.has_lane(slot, lane) ? value : +Combine::kIdentity;
    };
    return tree::of_warp(combine, tree::of_thread<kPackLanes>(combine, value_at));
  };
  const uint32_t first_slot = source.first / kSlotLanes;
  if (kWarps == 1 && count <= kSlotLanes) return tree::finished(combine, total_of_warp(first_slot));
  auto& partials = file::next_exchange<tree::Partials<ASCENDC_CUDA_MOST_PARTIALS>>();
  stretch.for_each_slot([&](uint32_t slot) __attribute__((always_inline)) {
    const float total = total_of_warp(slot);
    if (lane() == 0) partials.totals[(slot - first_slot) * kWarps + rank() / kWarp] = total;
  });
  sync_team();
  return tree::of_partials(combine, partials, (count + kSlotLanes - 1) / kSlotLanes * kWarps);
}

template <class T>
ASCENDC_INLINE T load(Held<T> source) {
  raise_refused_copy();
  look_if_due();
  using Bits = lang::Raw<T>;
  const Stretch stretch(Held<Bits>{source.buffer_base, source.first}, 1);
  Bits own = 0;  // Gathered with |, since the compiler would turn a choice into an index, which needs a stack.
  stretch.for_each_slot([&](uint32_t slot) __attribute__((always_inline)) {
    const Slot<Bits> pack = stretch.read(slot);
#pragma unroll
    for (uint32_t lane = 0; lane < kPackLanes; ++lane)
      own |= pack.lanes[lane] & -Bits{lane == source.first % kPackLanes};
  });
  return __builtin_bit_cast(T, file::broadcast(source.first % kSlotLanes / kPackLanes, own));
}

template <class T>
ASCENDC_INLINE void store(Held<T> dst, T value) {
  generate(dst, 1, [value](uint32_t) { return value; });
}

}  // namespace ascendc::engine
