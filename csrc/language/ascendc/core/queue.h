// Queues (TQue) and plain buffers (TBuf). They hold no arrays, so that a kernel's object can stay in registers.
#pragma once

#include "tensor.h"

namespace ascendc::lang {

inline constexpr uint32_t kMaxQueueBuffers = 16;

// Published kernels sometimes free a tensor through a queue that does not own it, which works on the chip. This records
// such a buffer for its owner to reclaim, and returns false if it cannot.
__attribute__((cold, noinline)) inline bool record_foreign_free(uint32_t address) {
  const __uint128_t foreign_frees = engine::registers().foreign_frees;
  const uint32_t entry = address / kBlockBytes + 1;
  if (ascendc_on_cube ? entry >> 16 != 0 : address >= engine::ub_bytes()) return false;
  for (__uint128_t left = foreign_frees; left != 0; left >>= 16) {
    if (static_cast<uint16_t>(left) == entry) return true;
  }
  if (foreign_frees >> 112 != 0) return false;
  engine::registers().foreign_frees = foreign_frees << 16 | entry;
  return true;
}

// Removes one queue's buffers from that record, and returns one bit for each buffer that it found.
__attribute__((cold, noinline)) inline uint32_t reclaim_foreign_frees(uint32_t address, uint32_t bytes,
                                                                      uint32_t count) {
  uint32_t taken = 0;
  __uint128_t others = 0;
  for (__uint128_t left = engine::registers().foreign_frees; left != 0; left >>= 16) {
    const uint16_t entry = left;
    if (const uint32_t offset = (entry - 1) * kBlockBytes - address; offset < count * bytes) {
      taken |= 1u << offset / bytes;
    } else {
      others = others << 16 | entry;
    }
  }
  engine::registers().foreign_frees = others;
  return taken;
}

}  // namespace ascendc::lang

namespace AscendC {

template <TPosition position = TPosition::LCM>
class TBuf {
 public:
  template <class T>
  ASCENDC_INLINE LocalTensor<T> Get(ASCENDC_SITE) const {
    return GetWithOffset<T>(ascendc::lang::to_elements<T>(bytes_), 0, site);
  }

  template <class T>
  ASCENDC_INLINE LocalTensor<T> Get(uint32_t elements, ASCENDC_SITE) const {
    return GetWithOffset<T>(elements, 0, site);
  }

  template <class T>
  ASCENDC_INLINE LocalTensor<T> GetWithOffset(uint32_t elements, uint32_t offset_bytes, ASCENDC_SITE) const {
    if (address_ == ascendc::lang::kUnbound) {
      ascendc::engine::fault({"TBuf::Get", site}, "this TBuf has no memory. Call pipe.InitBuffer on it first.");
    }
    return {{address_ + offset_bytes, address_, ascendc::lang::tag_at(position)},
            static_cast<uint32_t>(ascendc::lang::to_bytes<T>(elements))};
  }

  // A TBuf also has a queue's methods. They always give the same memory, and do not synchronise pipes.
  template <class T>
  ASCENDC_INLINE LocalTensor<T> AllocTensor(ASCENDC_SITE) const {
    return Get<T>(site);
  }

  template <class T>
  ASCENDC_INLINE LocalTensor<T> DeQue(ASCENDC_SITE) const {
    return Get<T>(site);
  }

  template <class T>
  void EnQue(const LocalTensor<T>&) const {}

  template <class T>
  void FreeTensor(const LocalTensor<T>&) const {}

 private:
  friend class TPipe;

  uint32_t address_ = ascendc::lang::kUnbound;
  uint32_t bytes_ = 0;
};

template <TPosition source, TPosition target, int32_t depth, auto config = 0>
class TQueBind {
  using Call = ascendc::lang::Call;
  using Step = ascendc::lang::BufferStep;

 public:
  template <class T>
  ASCENDC_INLINE LocalTensor<T> AllocTensor(ASCENDC_SITE) {
    const Call call{"AllocTensor", site};
    if (count_ == 0) ascendc::engine::fault(call, "this queue has no buffers. Call pipe.InitBuffer on it first.");
    if (!HasIdleBuffer()) reclaim_foreign_frees();
    const uint32_t idle = ~allocated_ & ((1u << count_) - 1);
    if (idle == 0) {
      ascendc::engine::fault(call,
                             "all %u buffer(s) of this queue are in use, so the chip would hang. Call FreeTensor "
                             "first, or give InitBuffer more buffers. [queue]",
                             count_);
    }
    // Rotate through the buffers, as double buffering expects.
    const uint32_t later = idle >> next_ << next_;
    const uint32_t index = count_ == 1 ? 0 : __builtin_ctz(later != 0 ? later : idle);
    allocated_ |= 1u << index;
    if (ascendc::engine::kQueuesRotateBuffers) next_ = index + 1;
    if (count_ > 1) ascendc::engine::on_buffer_allocated(address_ + index * bytes_);
    report(call, Step::kAllocate, consumer_at(target), producer_at(source), address_ + index * bytes_);
    return tensor<T>(index);
  }

  template <class T>
  ASCENDC_INLINE bool EnQue(const LocalTensor<T>& tensor, ASCENDC_SITE) {
    return EnQue<source, target>(tensor, site);
  }

  // This form synchronises the pipes of the two given positions in place of the queue's own.
  template <TPosition from, TPosition to, class T>
  ASCENDC_INLINE bool EnQue(const LocalTensor<T>& tensor, ASCENDC_SITE) {
    const Call call{"EnQue", site};
    const uint32_t index = held_index(call, tensor.start().address);
    if (!VacantInQue()) {
      ascendc::engine::fault(
          call, "the queue already holds its depth of %d tensor(s). DeQue first, or raise the depth. [queue]", depth);
    }
    order_ |= uint64_t{index} << (4 * GetTensorCountInQue());
    queued_ |= 1u << index;
    report(call, Step::kEnqueue, producer_at(from), consumer_at(to), address_ + index * bytes_);
    return true;
  }

  template <class T>
  ASCENDC_INLINE LocalTensor<T> DeQue(ASCENDC_SITE) {
    return DeQue<source, target, T>(site);
  }

  template <TPosition from, TPosition to, class T>
  ASCENDC_INLINE LocalTensor<T> DeQue(ASCENDC_SITE) {
    const Call call{"DeQue", site};
    if (queued_ == 0)
      ascendc::engine::fault(call, "the queue is empty, so the chip would hang. EnQue a tensor first. [queue]");
    const uint32_t index = order_ & 15;
    order_ >>= 4;
    queued_ &= ~(1u << index);
    report(call, Step::kDequeue, producer_at(from), consumer_at(to), address_ + index * bytes_);
    return tensor<T>(index);
  }

  // A queue of depth 0 uses these two forms.
  template <class T>
  ASCENDC_INLINE void AllocTensor(LocalTensor<T>& tensor, ASCENDC_SITE) {
    tensor = AllocTensor<T>(site);
  }

  template <class T>
  ASCENDC_INLINE void DeQue(LocalTensor<T>& tensor, ASCENDC_SITE) {
    tensor = DeQue<T>(site);
  }

  template <class T>
  ASCENDC_INLINE void FreeTensor(const LocalTensor<T>& tensor, ASCENDC_SITE) {
    const Call call{"FreeTensor", site};
    if (const uint32_t address = tensor.start().address;
        kIsInUb && !owns(address) && ascendc::lang::record_foreign_free(address)) {
      return report(call, Step::kFreeElsewhere, consumer_at(target), producer_at(source), address);
    }
    if (ascendc::engine::registers().foreign_frees != 0) reclaim_foreign_frees();
    const uint32_t index = held_index(call, tensor.start().address);
    allocated_ &= ~(1u << index);
    report(call, Step::kFree, consumer_at(target), producer_at(source), address_ + index * bytes_);
  }

  int32_t GetTensorCountInQue() const { return __builtin_popcount(queued_); }
  bool HasTensorInQue() const { return queued_ != 0; }
  bool VacantInQue() const { return depth == 0 || GetTensorCountInQue() < depth; }
  bool HasIdleBuffer() const { return allocated_ != (1u << count_) - 1; }
  void FreeAllEvent() const {}

 private:
  friend class TPipe;

  // A queue has its buffers at its target, unless that is GM.
  static constexpr TPosition kPosition = target == TPosition::GM ? source : target;
  static constexpr bool kIsInUb = ascendc::lang::space_at(kPosition) == ASCENDC_UB;
  static constexpr ascendc::lang::Local<uint8_t> kMemory{0, 0, ascendc::lang::tag_at(kPosition)};

  // In the cube unit's memories, the memory alone decides the pipes.
  static constexpr pipe_t producer_at(TPosition end) { return ascendc::lang::producer_at(kIsInUb ? end : kPosition); }
  static constexpr pipe_t consumer_at(TPosition end) { return ascendc::lang::consumer_at(kIsInUb ? end : kPosition); }

  ASCENDC_INLINE void report(Call call, Step step, pipe_t from, pipe_t to, uint32_t address) const {
    if (auto* const observer = ascendc::engine::observer(); observer && !kMemory.is_of_other_core()) {
      observer->on_buffer_event(call, step, from, to, kMemory.space(), address);
    }
  }

  template <class T>
  ASCENDC_INLINE LocalTensor<T> tensor(uint32_t index) const {
    const uint32_t address = address_ + index * bytes_;
    return {{address, count_ > 1 ? ascendc::engine::on_buffer_handed_out(address) : address, kMemory.tag}, bytes_};
  }

  ASCENDC_INLINE void reclaim_foreign_frees() {
    if constexpr (kIsInUb) allocated_ &= ~ascendc::lang::reclaim_foreign_frees(address_, bytes_, count_);
  }

  bool owns(uint32_t address) const { return address - address_ < count_ * bytes_; }

  // Returns the index of the buffer at `address`. Faults unless that buffer is allocated and is not in the queue.
  ASCENDC_INLINE uint32_t held_index(Call call, uint32_t address) const {
    if (!owns(address)) {
      ascendc::engine::fault(call,
                             "the tensor does not belong to this queue. Use the queue that allocated it. [queue]");
    }
    const uint32_t index = (address - address_) / bytes_;
    if ((allocated_ >> index & 1) == 0) {
      ascendc::engine::fault(call, "the tensor was already freed. Get a new one from AllocTensor. [queue]");
    }
    if ((queued_ >> index & 1) != 0)
      ascendc::engine::fault(call, "the tensor is still in the queue. DeQue it first. [queue]");
    return index;
  }

  uint32_t address_ = 0, bytes_ = 0, count_ = 0;
  uint32_t next_ = 0;
  uint32_t allocated_ = 0, queued_ = 0;  // One bit per buffer.
  uint64_t order_ = 0;                   // Queued buffer indices, of 4 bits each, oldest lowest.
};

template <TPosition position, int32_t depth, auto config = 0>
class TQue : public TQueBind<position == TPosition::VECIN ? TPosition::GM : position,
                             position == TPosition::VECOUT ? TPosition::GM : position, depth, config> {};

template <TPosition source, int32_t depth = 1, auto config = 0>
using TSCM = TQueBind<source, TPosition::TSCM, depth, config>;

}  // namespace AscendC
