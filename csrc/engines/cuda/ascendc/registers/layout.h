// UB in registers. A buffer is cut into slots, and each thread holds one pack of every slot. So the elements that a
// vector call combines are in one thread, no barrier is needed, and ptxas fuses one call with the next.
//
// ascendc/compiler/cuda/registers.py decides whether a kernel qualifies, and lays its buffers out.
#pragma once

#include "../packs.h"
#include "operand.h"

namespace ascendc::engine {

inline constexpr uint32_t kPackLanes = ASCENDC_CUDA_PACK_LANES, kSlotLanes = kPackLanes * kFixedThreads;

template <class T>
using Slot = Pack<T, kPackLanes>;

struct Buffer {
  uint32_t buffer_base, bytes, element_bytes;
};

template <class... Buffers>
ASCENDC_INLINE Buffer find_buffer(uint32_t buffer_base, Buffers... buffers) {
  Buffer found{};
  ((found = buffers.buffer_base == buffer_base ? buffers : found), ...);
  return found;
}

ASCENDC_INLINE Buffer buffer_at(uint32_t buffer_base) { return find_buffer(buffer_base, ASCENDC_CUDA_BUFFERS); }

// `count` elements of a buffer, as they fall on its slots.
template <class T>
class Stretch {
 public:
  ASCENDC_INLINE Stretch(Held<T> start, uint32_t count)
      : buffer_(buffer_at(start.buffer_base)), first_(start.first), count_(count) {}

  ASCENDC_INLINE uint32_t slots() const { return (buffer_.bytes / sizeof(T) + kSlotLanes - 1) / kSlotLanes; }

  template <class Visit>
  ASCENDC_INLINE void for_each_slot(const Visit& visit) const {
#pragma unroll
    for (uint32_t slot = 0; slot < ASCENDC_CUDA_MOST_SLOTS; ++slot) {  // The compiler learns slots() too late.
      const bool overlaps = count_ != 0 && slot * kSlotLanes < first_ + count_ && first_ < (slot + 1) * kSlotLanes;
      if (slot < slots() && overlaps) visit(slot);
    }
  }

  // Of this thread's pack, in the stretch. It wraps around if the pack lies before that.
  ASCENDC_INLINE uint32_t position(uint32_t slot) const { return slot * kSlotLanes + rank() * kPackLanes - first_; }

  // Whether every lane of the slot lies in the stretch.
  ASCENDC_INLINE bool fills(uint32_t slot) const {
    return first_ <= slot * kSlotLanes && first_ + count_ >= (slot + 1) * kSlotLanes;
  }

  // Whether writing the stretch leaves nothing in the slot to keep. Lanes past the buffer's end are nothing.
  ASCENDC_INLINE bool replaces(uint32_t slot) const {
    return fills(slot) || (first_ <= slot * kSlotLanes && (first_ + count_) * sizeof(T) == buffer_.bytes);
  }

  ASCENDC_INLINE bool has_lane(uint32_t slot, uint32_t lane) const {
    return fills(slot) || position(slot) + ((first_ | count_) % kPackLanes == 0 ? 0 : lane) < count_;
  }

  ASCENDC_INLINE Slot<T> read(uint32_t slot) const { return file::read<Slot<T>>(word_of(slot)); }
  ASCENDC_INLINE void write(uint32_t slot, const Slot<T>& pack) const { file::write(word_of(slot), pack); }

  // Writes the lanes that lie in the stretch.
  ASCENDC_INLINE void update(uint32_t slot, Slot<T> pack) const {
    if (!replaces(slot)) {
      const Slot<T> old = read(slot);
#pragma unroll
      for (uint32_t lane = 0; lane < kPackLanes; ++lane) {
        pack.lanes[lane] = has_lane(slot, lane) ? pack.lanes[lane] : old.lanes[lane];
      }
    }
    write(slot, pack);
  }

 private:
  // Homes are a block apart at least, which leaves room for any buffer's words. A word that is not used costs nothing.
  ASCENDC_INLINE uint32_t word_of(uint32_t slot) const {
    return file::kFirstBuffer + buffer_.buffer_base * 8 + slot * (sizeof(Slot<T>) / 4);
  }

  Buffer buffer_;
  uint32_t first_, count_;
};

}  // namespace ascendc::engine
