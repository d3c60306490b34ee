// Copies between GM and a UB in registers. Each thread loads or stores its own packs: as vectors if the copy is
// aligned, and otherwise one element at a time.
#pragma once

#include "layout.h"

namespace ascendc::engine {

// A thread moves its packs in vectors of up to 16 bytes.
template <class T>
inline constexpr uint32_t kVectorBytes = sizeof(Slot<T>) < 16 ? sizeof(Slot<T>) : 16;

template <class T>
using Vector = Pack<uint32_t, kVectorBytes<T> / 4>;

template <class T>
using Vectors = Pack<Vector<T>, sizeof(Slot<T>) / kVectorBytes<T>>;

// A predicated load, with no branch. Like every read of GM, it bypasses the L1 cache.
template <uint32_t kWords>
ASCENDC_INLINE void load_if(bool is_wanted, const uint8_t* address, uint32_t (&to)[kWords]) {
#define ASCENDC_IF(instruction) "{ .reg .pred on; setp.ne.u32 on, %" instruction "; }"
  const uint32_t on = is_wanted;
  if constexpr (kWords == 4) {
    asm volatile(ASCENDC_IF("5, 0; @on ld.cg.v4.b32 {%0, %1, %2, %3}, [%4]")
                 : "+r"(to[0]), "+r"(to[1]), "+r"(to[2]), "+r"(to[3])
                 : "l"(address), "r"(on));
  } else if constexpr (kWords == 2) {
    asm volatile(ASCENDC_IF("3, 0; @on ld.cg.v2.b32 {%0, %1}, [%2]")
                 : "+r"(to[0]), "+r"(to[1])
                 : "l"(address), "r"(on));
  } else {
    asm volatile(ASCENDC_IF("2, 0; @on ld.cg.b32 %0, [%1]") : "+r"(to[0]) : "l"(address), "r"(on));
  }
#undef ASCENDC_IF
}

// Maps the elements of a strided copy from their slots to their addresses in GM.
template <class T>
class CopyMapping {
 public:
  ASCENDC_INLINE CopyMapping(RegisterOperand<T> start, Extent slots, const void* gm, uint64_t gm_pitch)
      : range(start, copied_elements<T>(slots)),
        gm_(static_cast<uint8_t*>(const_cast<void*>(gm))),
        gm_pitch_(slots.count == 1 ? 0 : gm_pitch),
        pitch_(slots.count == 1 ? 0 : slots.pitch),
        bytes_(slots.bytes),
        count_(slots.count),
        is_in_vectors((start.first * sizeof(T) | bytes_ | pitch_ | gm_pitch_ | reinterpret_cast<uintptr_t>(gm)) %
                          kVectorBytes<T> ==
                      0) {}

  struct Location {
    bool is_copied;
    uint8_t* address;
  };

  // Where the byte at offset `bytes` of this thread's pack lies in GM, and whether the copy includes it.
  ASCENDC_INLINE Location locate(uint32_t slot, uint32_t bytes) const {
    const uint32_t offset = range.position(slot) * sizeof(T) + bytes;
    if (count_ == 1) return {range.fills(slot) || offset < bytes_, gm_ + offset};
    const uint32_t burst = offset / pitch_, within = offset % pitch_;
    return {burst < count_ && within < bytes_, gm_ + burst * gm_pitch_ + within};
  }

  ASCENDC_INLINE bool replaces(uint32_t slot) const {
    return (count_ == 1 || pitch_ == bytes_) && range.replaces(slot);
  }

  const RegisterRange<T> range;

 private:
  uint8_t* const gm_;
  const uint64_t gm_pitch_;
  const uint32_t pitch_, bytes_, count_;

 public:
  const bool is_in_vectors;
};

template <class T>
ASCENDC_INLINE void copy(Route, RegisterOperand<T> target, Extent to, const void* source, Extent from) {
  const CopyMapping mapping(target, to, source, from.pitch);
  const bool is_allowed = !has_skipped_copy();
  const auto preserved = [&](uint32_t slot) { return mapping.replaces(slot) ? Slot<T>{} : mapping.range.read(slot); };
  if (mapping.is_in_vectors) {
    return mapping.range.for_each_slot([&](uint32_t slot) __attribute__((always_inline)) {
      auto vectors = cuda::bit_cast<Vectors<T>>(preserved(slot));
#pragma unroll
      for (uint32_t index = 0; index < sizeof(vectors) / kVectorBytes<T>; ++index) {
        const auto location = mapping.locate(slot, index * kVectorBytes<T>);
        load_if(location.is_copied & is_allowed, location.address, vectors.lanes[index].lanes);
      }
      mapping.range.write(slot, cuda::bit_cast<Slot<T>>(vectors));
    });
  }
  mapping.range.for_each_slot([&](uint32_t slot) __attribute__((always_inline)) {
    Slot<T> pack = preserved(slot);
#pragma unroll
    for (uint32_t lane = 0; lane < kPackLanes; ++lane) {
      const auto location = mapping.locate(slot, lane * sizeof(T));
      if (location.is_copied & is_allowed)
        pack.lanes[lane] = load_volatile(reinterpret_cast<const T*>(location.address));
    }
    mapping.range.write(slot, pack);
  });
}

// This has a barrier on each side, since another thread may access the same GM in an earlier or a later copy.
template <class T>
ASCENDC_INLINE void copy(Route, void* target, Extent to, RegisterOperand<T> source, Extent from) {
  const CopyMapping mapping(source, from, target, to.pitch);
  wait_for_primitives();
  if (mapping.is_in_vectors) {
    mapping.range.for_each_slot([&](uint32_t slot) __attribute__((always_inline)) {
      const auto vectors = cuda::bit_cast<Vectors<T>>(mapping.range.read(slot));
#pragma unroll
      for (uint32_t index = 0; index < sizeof(vectors) / kVectorBytes<T>; ++index) {
        const auto location = mapping.locate(slot, index * kVectorBytes<T>);
        if (location.is_copied) *reinterpret_cast<Vector<T>*>(location.address) = vectors.lanes[index];
      }
    });
  } else {
    mapping.range.for_each_slot([&](uint32_t slot) __attribute__((always_inline)) {
      const Slot<T> pack = mapping.range.read(slot);
#pragma unroll
      for (uint32_t lane = 0; lane < kPackLanes; ++lane) {
        const auto location = mapping.locate(slot, lane * sizeof(T));
        if (location.is_copied) store_unaligned(reinterpret_cast<T*>(location.address), pack.lanes[lane]);
      }
    });
  }
  sync_workers();
}

}  // namespace ascendc::engine
