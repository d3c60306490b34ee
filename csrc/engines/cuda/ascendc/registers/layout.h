// How UB is kept in registers.
//
// Each buffer is cut into slots of kSlotLanes elements, and thread t holds the t-th pack of every slot. With 64 threads
// and packs of 4, thread 1 holds elements 4 to 7, 260 to 263, and so on. If the operands of a vector call start a whole
// number of slots apart, the elements that it combines are all in one thread. The call then needs no shared memory and
// no barrier, and ptxas fuses it with the next.
//
// registers.py decides whether a kernel qualifies, and chooses the number of threads and the size of a pack.
#pragma once

#include "operand.h"

namespace ascendc::engine {

inline constexpr uint32_t kPackLanes = ASCENDC_CUDA_PACK_LANES, kSlotLanes = kPackLanes * kFixedThreads;

template <class T>
using Slot = Pack<T, kPackLanes>;

struct Buffer {
  uint32_t buffer_base, bytes, element_bytes;
};

// ASCENDC_CUDA_BUFFERS lists the kernel's buffers, so with a constant address the search folds to a constant.
template <class... Buffers>
ASCENDC_INLINE Buffer find_buffer(uint32_t buffer_base, Buffers... buffers) {
  Buffer found{};
  ((found = buffers.buffer_base == buffer_base ? buffers : found), ...);
  return found;
}

ASCENDC_INLINE Buffer buffer_at(uint32_t buffer_base) { return find_buffer(buffer_base, ASCENDC_CUDA_BUFFERS); }

// `count` contiguous elements of a buffer, and which slots and lanes hold them.
template <class T>
class RegisterRange {
 public:
  ASCENDC_INLINE RegisterRange(RegisterOperand<T> start, uint32_t count)
      : buffer_(buffer_at(start.buffer_base)), first_(start.first), count_(count) {}

  ASCENDC_INLINE uint32_t slots() const { return (buffer_.bytes / sizeof(T) + kSlotLanes - 1) / kSlotLanes; }

  template <class Visit>
  ASCENDC_INLINE void for_each_slot(const Visit& visit) const {
#pragma unroll
    // slots() becomes a constant only after loops are unrolled, so it cannot be the bound.
    for (uint32_t slot = 0; slot < ASCENDC_CUDA_MAX_SLOTS; ++slot) {
      const bool overlaps = count_ != 0 && slot * kSlotLanes < first_ + count_ && first_ < (slot + 1) * kSlotLanes;
      if (slot < slots() && overlaps) visit(slot);
    }
  }

  // Where in the range this thread's pack of the slot starts. For a pack before the range, the number wraps around.
  ASCENDC_INLINE uint32_t position(uint32_t slot) const { return slot * kSlotLanes + rank() * kPackLanes - first_; }

  // Whether every lane of the slot lies in the range.
  ASCENDC_INLINE bool fills(uint32_t slot) const {
    return first_ <= slot * kSlotLanes && first_ + count_ >= (slot + 1) * kSlotLanes;
  }

  // Whether writing the range leaves nothing in the slot to preserve. Lanes past the buffer's end do not count.
  ASCENDC_INLINE bool replaces(uint32_t slot) const {
    return fills(slot) || (first_ <= slot * kSlotLanes && (first_ + count_) * sizeof(T) == buffer_.bytes);
  }

  ASCENDC_INLINE bool has_lane(uint32_t slot, uint32_t lane) const {
    return fills(slot) || position(slot) + ((first_ | count_) % kPackLanes == 0 ? 0 : lane) < count_;
  }

  ASCENDC_INLINE Slot<T> read(uint32_t slot) const { return register_file::read<Slot<T>>(word_of(slot)); }
  ASCENDC_INLINE void write(uint32_t slot, const Slot<T>& pack) const { register_file::write(word_of(slot), pack); }

  // Writes the lanes that lie in the range.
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
  // Buffers are at least 32 bytes apart, so each gets 256 word numbers, which is enough. Unused numbers cost nothing.
  ASCENDC_INLINE uint32_t word_of(uint32_t slot) const {
    return register_file::kFirstBuffer + buffer_.buffer_base * 8 + slot * (sizeof(Slot<T>) / 4);
  }

  Buffer buffer_;
  uint32_t first_, count_;
};

}  // namespace ascendc::engine
