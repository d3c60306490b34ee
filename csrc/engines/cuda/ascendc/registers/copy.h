// Copies between GM and registers.
#pragma once

#include "../copy.h"
#include "layout.h"

namespace ascendc::engine {

// A thread moves its packs in vectors of up to 16 bytes.
template <class T>
inline constexpr uint32_t kVectorBytes = sizeof(Slot<T>) < 16 ? sizeof(Slot<T>) : 16;

template <class T>
using Vector = Pack<uint32_t, kVectorBytes<T> / 4>;

template <class T>
using Vectors = Pack<Vector<T>, sizeof(Slot<T>) / kVectorBytes<T>>;

// Past the L1 cache, as every read of GM is.
template <uint32_t kWords>
ASCENDC_INLINE void fetch_if(bool is_wanted, const uint8_t* address, uint32_t (&to)[kWords]) {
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

// Where the bytes of a copy's stretch of UB lie in GM.
template <class T>
class Route {
 public:
  ASCENDC_INLINE Route(Held<T> start, Extent slots, const void* gm, uint64_t gm_pitch)
      : stretch(start, slots.span() / sizeof(T)),
        gm_(static_cast<uint8_t*>(const_cast<void*>(gm))),
        gm_pitch_(slots.count == 1 ? 0 : gm_pitch),
        pitch_(slots.count == 1 ? 0 : slots.pitch),
        bytes_(slots.bytes),
        count_(slots.count),
        is_in_vectors((start.first * sizeof(T) | bytes_ | pitch_ | gm_pitch_ | reinterpret_cast<uintptr_t>(gm)) %
                          kVectorBytes<T> ==
                      0) {}

  struct Place {
    bool is_copied;
    uint8_t* address;
  };

  // Of so many bytes into this thread's pack.
  ASCENDC_INLINE Place place(uint32_t slot, uint32_t bytes) const {
    const uint32_t offset = stretch.position(slot) * sizeof(T) + bytes;
    if (count_ == 1) return {stretch.fills(slot) || offset < bytes_, gm_ + offset};
    const uint32_t burst = offset / pitch_, within = offset % pitch_;
    return {burst < count_ && within < bytes_, gm_ + burst * gm_pitch_ + within};
  }

  ASCENDC_INLINE bool replaces(uint32_t slot) const {
    return (count_ == 1 || pitch_ == bytes_) && stretch.replaces(slot);
  }

  const Stretch<T> stretch;

 private:
  uint8_t* const gm_;
  const uint64_t gm_pitch_;
  const uint32_t pitch_, bytes_, count_;

 public:
  const bool is_in_vectors;
};

template <class T>
ASCENDC_INLINE void copy_in(Held<T> dst, Extent slots, const void* source, uint64_t source_pitch) {
  const Route route(dst, slots, source, source_pitch);
  const bool is_allowed = !has_refused_a_copy();
  const auto kept_of = [&](uint32_t slot) { return route.replaces(slot) ? Slot<T>{} : route.stretch.read(slot); };
  if (route.is_in_vectors) {
    return route.stretch.for_each_slot([&](uint32_t slot) __attribute__((always_inline)) {
      auto vectors = cuda::bit_cast<Vectors<T>>(kept_of(slot));
#pragma unroll
      for (uint32_t at = 0; at < sizeof(vectors) / kVectorBytes<T>; ++at) {
        const auto place = route.place(slot, at * kVectorBytes<T>);
        fetch_if(place.is_copied & is_allowed, place.address, vectors.lanes[at].lanes);
      }
      route.stretch.write(slot, cuda::bit_cast<Slot<T>>(vectors));
    });
  }
  route.stretch.for_each_slot([&](uint32_t slot) __attribute__((always_inline)) {
    Slot<T> pack = kept_of(slot);
#pragma unroll
    for (uint32_t lane = 0; lane < kPackLanes; ++lane) {
      const auto place = route.place(slot, lane * sizeof(T));
      if (place.is_copied & is_allowed) pack.lanes[lane] = peek(reinterpret_cast<const T*>(place.address));
    }
    route.stretch.write(slot, pack);
  });
}

// Another thread may read or write the same GM, earlier or later.
template <class T>
ASCENDC_INLINE void copy_out(void* target, uint64_t target_pitch, Held<T> source, Extent slots) {
  const Route route(source, slots, target, target_pitch);
  wait_for_primitives();
  if (route.is_in_vectors) {
    route.stretch.for_each_slot([&](uint32_t slot) __attribute__((always_inline)) {
      const auto vectors = cuda::bit_cast<Vectors<T>>(route.stretch.read(slot));
#pragma unroll
      for (uint32_t at = 0; at < sizeof(vectors) / kVectorBytes<T>; ++at) {
        const auto place = route.place(slot, at * kVectorBytes<T>);
        if (place.is_copied) *reinterpret_cast<Vector<T>*>(place.address) = vectors.lanes[at];
      }
    });
  } else {
    route.stretch.for_each_slot([&](uint32_t slot) __attribute__((always_inline)) {
      const Slot<T> pack = route.stretch.read(slot);
#pragma unroll
      for (uint32_t lane = 0; lane < kPackLanes; ++lane) {
        const auto place = route.place(slot, lane * sizeof(T));
        if (place.is_copied) poke(reinterpret_cast<T*>(place.address), pack.lanes[lane]);
      }
    });
  }
  sync_team();
}

}  // namespace ascendc::engine
