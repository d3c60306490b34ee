// TPipe, which hands out a core's memories and event ids.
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
    constexpr TPosition kPosition = TQueBind<source, target, depth, config>::kPosition;
    const Call call{"InitBuffer", site};
    if (count < 1 || count > ascendc::lang::kMaxQueueBuffers) {
      ascendc::engine::fault(call, "a queue takes 1 to %u buffers, not %lld.", ascendc::lang::kMaxQueueBuffers,
                             static_cast<long long>(count));
    }
    queue = {};
    queue.address_ =
        reserve<kPosition>(call, count, bytes == 0 ? 1 : bytes);  // Equal addresses would confuse the queue.
    queue.count_ = count;
    queue.bytes_ = (used_[ascendc::lang::space_at(kPosition)] - queue.address_) / count;
    return true;
  }

  template <TPosition position>
  ASCENDC_INLINE bool InitBuffer(TBuf<position>& buffer, int64_t bytes, ASCENDC_SITE) {
    const Call call{"InitBuffer", site};
    buffer.address_ = reserve<position>(call, 1, bytes);
    buffer.bytes_ = used_[ascendc::lang::space_at(position)] - buffer.address_;
    return true;
  }

  void Init() { ascendc::engine::adopt_pipe(this); }

  void Reset() {
    for (uint32_t& used : used_) used = 0;
    ascendc::engine::set_excess_reservation({});
    for (uint8_t& ids : reserved_events_) ids = 0;
  }

  // Published kernels reuse memory through a new TPipe with no flag, so this is taken to wait for every pipe.
  ASCENDC_INLINE void Destroy(ASCENDC_SITE) {
    using namespace ascendc::lang;
    if (ascendc::engine::observer()) report_sync({"Destroy", site}, Operation::kBarrier, PIPE_ALL, PIPE_ALL, 0);
    ascendc::engine::forget_pipe(this);
  }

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

  // For the language's own use: room for a Matmul object's sums. A vector core has no L0C, and on the chip a cube
  // core's objects take turns in it. So sums that find no room there take the end of L1, which Reset leaves alone.
  ascendc::lang::Local<uint8_t> reserve_sums(Call call, uint32_t bytes) {
    using namespace ascendc::lang;
    if constexpr (ascendc_on_cube) {
      if (used_[ASCENDC_L0C] + bytes <= ascendc::engine::memory(ASCENDC_L0C).bytes) {
        const uint32_t address = reserve<TPosition::CO1>(call, 1, bytes);
        return {address, address, tag_at(TPosition::CO1)};
      }
    }
    const uint32_t l1_bytes = ascendc::engine::memory(ASCENDC_L1).bytes;
    bytes_of_sums_ += round_up_to_block(bytes);
    if (used_[ASCENDC_L1] + bytes_of_sums_ > l1_bytes) {
      ascendc::engine::fault(
          call, "L1 has no room for the object's tiles. Use fewer objects, or smaller buffers in L1. [cube-overflow]");
    }
    return {l1_bytes - bytes_of_sums_, Place::kNoBufferBase, tag_at(TPosition::TSCM)};
  }

 private:
  // Returns the address of the first buffer.
  template <TPosition position>
  ASCENDC_INLINE uint32_t reserve(Call call, uint32_t count, int64_t bytes) {
    using namespace ascendc::lang;
    constexpr AscendcSpace kSpace = space_at(position);
    constexpr bool kIsOwn = !Local<uint8_t>{0, 0, tag_at(position)}.is_of_other_core();
    constexpr uint64_t kUnit = kSpace == ASCENDC_UB || kSpace == ASCENDC_L1 ? kBlockBytes
                               : kSpace == ASCENDC_BIAS_TABLE               ? 2 * kBlockBytes
                                                                            : kFractalBytes;
    const uint32_t start = used_[kSpace];
    const uint64_t each = (bytes_of<uint8_t>(bytes) + kUnit - 1) / kUnit * kUnit, end = start + count * each;
    // Buffers may lie past the end of a memory until they are accessed, but not where they would look unbound.
    if (end >= kUnbound / 2) {
      ascendc::engine::fault(call,
                             "%s overflow: %u buffer(s) of %lld bytes do not fit, with %u bytes taken. The size may be "
                             "negative, or have wrapped around. [%s-overflow]",
                             kSpaces[kSpace].name, count, static_cast<long long>(bytes), start,
                             kSpace == ASCENDC_UB ? "ub" : "cube");
    }
    if (auto* const observer = ascendc::engine::observer(); observer && kIsOwn)
      observer->on_reserve(call, kSpace, start, count, each);
    if constexpr (kSpace == ASCENDC_UB && kIsOwn) reserve_ub(call, start, count, each);
    if constexpr (kSpace != ASCENDC_UB) ASCENDC_MARK_WORK("ascendc: cube memory");
    used_[kSpace] = end;
    return start;
  }

  ASCENDC_INLINE static void reserve_ub(Call call, uint32_t start, uint32_t count, uint32_t each) {
    ascendc::lang::mark_vector_work();
    if (const uint32_t end = start + count * each; end > ascendc::engine::ub_capacity()) {
      auto excess = ascendc::engine::excess_reservation();
      if (start <= ascendc::engine::ub_capacity()) excess.file = call.site.file, excess.line = call.site.line;
      excess.bytes = end;
      ascendc::engine::set_excess_reservation(excess);
    }
    ascendc::engine::reserve(start, count, each);
  }

  uint32_t used_[ASCENDC_LOCAL_SPACES] = {};
  uint32_t bytes_of_sums_ = 0;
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
