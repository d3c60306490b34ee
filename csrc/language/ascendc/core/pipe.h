// TPipe, which hands out a core's UB and event ids.
#pragma once

#include "queue.h"
#include "sync.h"

namespace AscendC {

class TPipe {
  using Call = ascendc::lang::Call;

 public:
  TPipe() { ascendc::engine::adopt_pipe(this); }
  // A copy continues allocating from the same state, but GetTPipePtr still returns the original.
  TPipe(const TPipe&) = default;
  TPipe& operator=(const TPipe&) = default;
  ~TPipe() { Destroy(); }

  template <TPosition source, TPosition target, int32_t depth, auto config>
  ASCENDC_INLINE bool InitBuffer(TQueBind<source, target, depth, config>& queue, int64_t count, int64_t bytes,
                                 ASCENDC_SITE) {
    ascendc::lang::require_vector_position<source>();
    ascendc::lang::require_vector_position<target>();
    const Call call{"InitBuffer", site};
    if (count < 1 || count > ascendc::lang::kMaxQueueBuffers) {
      ascendc::engine::fault(call, "a queue takes 1 to %u buffers, not %lld.", ascendc::lang::kMaxQueueBuffers,
                             static_cast<long long>(count));
    }
    queue = {};
    queue.address_ = reserve(call, count, bytes == 0 ? 1 : bytes);  // Equal addresses would confuse the queue.
    queue.count_ = count;
    queue.bytes_ = (used_ - queue.address_) / count;
    return true;
  }

  template <TPosition position>
  ASCENDC_INLINE bool InitBuffer(TBuf<position>& buffer, int64_t bytes, ASCENDC_SITE) {
    ascendc::lang::require_vector_position<position>();
    const Call call{"InitBuffer", site};
    buffer.address_ = reserve(call, 1, bytes);
    buffer.bytes_ = used_ - buffer.address_;
    return true;
  }

  void Init() { ascendc::engine::adopt_pipe(this); }

  void Reset() {
    used_ = 0;
    ascendc::engine::set_excess_reservation({});
    for (uint8_t& ids : reserved_events_) ids = 0;
  }

  void Destroy() { ascendc::engine::forget_pipe(this); }

  TEventID FetchEventID(HardEvent event, ASCENDC_SITE) const {
    const uint8_t reserved = reserved_events_[static_cast<int>(event)];
    if (reserved == 0xFF) {
      ascendc::engine::fault({"AllocEventID", site}, "all 8 ids of this event are taken. Call ReleaseEventID first.");
    }
    return __builtin_ctz(~reserved);
  }

  template <HardEvent event>
  TEventID FetchEventID(ASCENDC_SITE) const {
    return FetchEventID(event, site);
  }

  template <HardEvent event>
  TEventID AllocEventID(ASCENDC_SITE) {
    const TEventID id = FetchEventID(event, site);
    reserved_events_[static_cast<int>(event)] |= 1 << id;
    return id;
  }

  template <HardEvent event>
  void ReleaseEventID(int id) {
    reserved_events_[static_cast<int>(event)] &= ~(1 << (id & 7));
  }

 private:
  uint32_t reserve(Call call, uint32_t count, int64_t bytes) {
    const uint64_t each = ascendc::lang::round_up_to_block(ascendc::lang::bytes_of<uint8_t>(bytes));
    const uint64_t end = used_ + count * each;
    // Buffers may lie past the end of UB until they are accessed, but not where they would look like unbound tensors.
    if (end >= ascendc::lang::kUnbound / 2) {
      ascendc::engine::fault(call,
                             "UB overflow: %u buffer(s) of %lld bytes do not fit, with %u of %u bytes taken. The size "
                             "may be negative, or have wrapped around. [ub-overflow]",
                             count, static_cast<long long>(bytes), used_, ascendc::engine::ub_capacity());
    }
    if (auto* const observer = ascendc::engine::observer()) observer->on_reserve(call, used_, count, each);
    if (end > ascendc::engine::ub_capacity()) {
      auto excess = ascendc::engine::excess_reservation();
      if (used_ <= ascendc::engine::ub_capacity()) excess.file = call.site.file, excess.line = call.site.line;
      excess.bytes = end;
      ascendc::engine::set_excess_reservation(excess);
    }
    ascendc::engine::reserve(used_, count, each);
    used_ += count * each;
    return used_ - count * each;
  }

  uint32_t used_ = 0;
  uint8_t reserved_events_[64] = {};  // Indexed by HardEvent, with one bit per id.
};

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr(ASCENDC_SITE) {
  if (!ascendc::engine::has_live_pipe()) {
    ascendc::engine::fault({"GetTPipePtr", site}, "no TPipe exists. Construct one first.");
  }
  return ascendc::engine::live_pipe();
}

namespace AscendC {
using ::GetTPipePtr;
}
