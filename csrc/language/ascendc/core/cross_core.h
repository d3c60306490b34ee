// Calls with which blocks wait for each other. All are built on counters that the blocks of a launch share.
#pragma once

#include <ascendc/cube/refusal.h>
#include "sync.h"
#include "tensor.h"

namespace ascendc::lang {

enum class CounterKind : uint8_t {
  kBarriersOfBlock,
  kBarrierArrivals,
  kFlagSetsOfBlock,
  kFlagWaitsOfBlock,
  kFlagArrivals,
  kMailSetsStarted,
  kMailSetsDone,
  kMailWaitsStarted,
  kMailWaitsDone,
};

// Packs these fields into the number that identifies a counter.
constexpr uint64_t counter(CounterKind what, uint16_t block = 0, uint8_t id = 0, uint32_t round = 0) {
  return uint64_t{round} << 32 | uint64_t{block} << 16 | uint64_t{id} << 8 | static_cast<uint8_t>(what);
}

// Each round of the barrier has its own counter. Otherwise a fast block could arrive twice and be counted in place of a
// slow one.
inline void barrier_across_blocks(Call call, uint32_t blocks) {
  sync(call, Operation::kBarrier, PIPE_ALL, PIPE_ALL, 0);
  if (engine::block_index() >= blocks) return;
  const uint64_t round = signal(call, counter(CounterKind::kBarriersOfBlock, engine::block_index(), 0, blocks));
  const uint64_t arrivals = counter(CounterKind::kBarrierArrivals, blocks, 0, round);
  signal(call, arrivals);
  await(call, arrivals, blocks, "Every block must call SyncAll equally often, even one that has no work.");
}

// The blocks that share a cross-core flag: all of them, or a pair.
struct FlagGroup {
  FlagGroup(Call call, uint32_t id) : id(id) {
    if (id > 15) engine::fault(call, "there is no flag %u. Use 0 to 15.", id);
    if (engine::registers().paired_flags >> id & 1) {
      first = engine::block_index() & ~1u;
      size = size - first < 2 ? 1 : 2;
      this->id += 16;
    }
  }

  // Returns the counter for this block's next set or wait. Every block's n-th wait needs every block's n-th set.
  uint64_t next_round(Call call, CounterKind step) const {
    return counter(CounterKind::kFlagArrivals, first, id, signal(call, counter(step, engine::block_index(), id)));
  }

  uint32_t id, first = 0, size = engine::block_count();
};

// In mode 0 all blocks share the flag. In mode 1 each even block shares it with the next block.
inline void set_cross_core_flag(Call call, uint32_t mode, uint32_t id) {
  auto& paired = engine::registers().paired_flags;
  paired = (paired & ~(1u << id % 16)) | mode << id % 16;
  signal(call, FlagGroup(call, id).next_round(call, CounterKind::kFlagSetsOfBlock));
}

inline void wait_for_cross_core_flag(Call call, uint32_t id) {
  const FlagGroup group(call, id);
  await(call, group.next_round(call, CounterKind::kFlagWaitsOfBlock), group.size,
        "Every block that the flag joins, this one too, must set it once for each wait.");
}

// IBSet and IBWait pass one message at a time through a slot, which is identified by a block and an event.
struct Mailbox {
  Mailbox(Call call, int32_t block, int32_t event) : call(call), block(block), event(event) {
    if (block < 0 || block >= int64_t{engine::block_count()} || event < 0) {
      engine::fault(call, "block %d, event %d names no slot. Use a block below %u, and an event of 0 or more.", block,
                    event, engine::block_count());
    }
    sync(call, Operation::kBarrier, PIPE_ALL, PIPE_ALL, 0);
  }

  uint64_t operator[](CounterKind what) const { return counter(what, block, 0, event); }

  Call call;
  int32_t block, event;
};

}  // namespace ascendc::lang

namespace AscendC {

template <bool isAIVOnly = true>
ASCENDC_INLINE void SyncAll(ASCENDC_SITE) {
  if constexpr (!isAIVOnly) {
    ASCENDC_REFUSE(barrier, "SyncAll<false> waits for the cube unit, which this SDK does not support.",
                   std::integral_constant<bool, isAIVOnly>);
  }
  ascendc::lang::barrier_across_blocks({"SyncAll", site}, ascendc::engine::block_count());
}

// On the chip, this form synchronises through GM. If `usedCores` is given, only that many blocks take part.
template <bool isAIVOnly = true>
void SyncAll(const GlobalTensor<int32_t>& /*slots*/, const LocalTensor<int32_t>& /*scratch*/, int32_t usedCores = 0,
             ASCENDC_SITE) {
  ascendc::lang::barrier_across_blocks({"SyncAll", site}, usedCores != 0 ? usedCores : ascendc::engine::block_count());
}

template <uint8_t mode, pipe_t pipe>
ASCENDC_INLINE void CrossCoreSetFlag(uint16_t id, ASCENDC_SITE) {
  if constexpr (mode >= 2) {
    ASCENDC_REFUSE(flag, "Mode 2 of CrossCoreSetFlag joins the cube unit, which this SDK does not support.",
                   std::integral_constant<uint8_t, mode>);
  }
  ascendc::lang::set_cross_core_flag({"CrossCoreSetFlag", site}, mode, id);
}

template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t id, ASCENDC_SITE) {
  ascendc::lang::wait_for_cross_core_flag({"CrossCoreWaitFlag", site}, id);
}

template <bool isAIVOnly = true>
void IBSet(const GlobalTensor<int32_t>& /*slots*/, const LocalTensor<int32_t>& /*scratch*/, int32_t block,
           int32_t event, ASCENDC_SITE) {
  using namespace ascendc::lang;
  const Mailbox box({"IBSet", site}, block, event);
  await(box.call, box[CounterKind::kMailWaitsDone], signal(box.call, box[CounterKind::kMailSetsStarted]) - 1,
        "An IBWait must take each IBSet before the next with the same block and event.");
  signal(box.call, box[CounterKind::kMailSetsDone]);
}

template <bool isAIVOnly = true>
void IBWait(const GlobalTensor<int32_t>& /*slots*/, const LocalTensor<int32_t>& /*scratch*/, int32_t block,
            int32_t event, ASCENDC_SITE) {
  using namespace ascendc::lang;
  const Mailbox box({"IBWait", site}, block, event);
  await(box.call, box[CounterKind::kMailSetsDone], signal(box.call, box[CounterKind::kMailWaitsStarted]),
        "Each IBWait needs an IBSet with the same block and event.");
  signal(box.call, box[CounterKind::kMailWaitsDone]);
}

}  // namespace AscendC

// `message` has the mode in bits 4 and 5, and the flag from bit 8.
ASCENDC_INLINE void ffts_cross_core_sync(pipe_t, uint64_t message, ASCENDC_SITE) {
  const ascendc::lang::Call call{"ffts_cross_core_sync", site};
  const uint32_t mode = message >> 4 & 3;
  if (mode >= 2) {
    ascendc::engine::fault(call, "mode %u joins the cube unit, which this SDK does not support. Use 0 or 1.", mode);
  }
  ascendc::lang::set_cross_core_flag(call, mode, message >> 8);
}

ASCENDC_INLINE void wait_flag_dev(int64_t id, ASCENDC_SITE) {
  ascendc::lang::wait_for_cross_core_flag({"wait_flag_dev", site}, id);
}

// The chip passes flags through the memory at this address. No engine needs it.
inline void set_ffts_base_addr(uint64_t) {}
