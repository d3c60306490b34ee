// Calls with which cores wait for each other. All are built on counters that the cores of a launch share.
#pragma once

#include "sync.h"
#include "tensor.h"

namespace ascendc::lang {

// Identifies a core of either kind.
constexpr uint32_t core_id(uint32_t block, AscendcCoreKind kind, uint32_t sub_block = 0) {
  return 4 * block + (kind == ASCENDC_CUBE_CORE ? 2 : sub_block);
}

// Counts this core's calls of one kind, and returns the number of this call, from 1.
ASCENDC_INLINE uint64_t next_round(Call call, CounterKind what, uint32_t id, uint32_t variant = 0) {
  const uint32_t core = core_id(engine::block_index(), kThisCore, engine::sub_block_index());
  return engine::signal(call, Counter{what, id, core, variant}.packed());
}

// Each round of the barrier has its own counter. Otherwise a fast core could arrive twice and be counted in place of a
// slow one.
inline void barrier_across_cores(Call call, uint32_t cores, bool joins_cube_cores, bool takes_part = true) {
  mark_vector_work();
  sync(call, Operation::kBarrier, PIPE_ALL, PIPE_ALL, 0);
  if (!takes_part) return;
  const uint32_t round = next_round(call, CounterKind::kBarriersOfCore, joins_cube_cores, cores);
  const Counter arrivals{CounterKind::kBarrierArrivals, joins_cube_cores, cores, round};
  signal(call, arrivals, PIPE_ALL);
  await(call, arrivals, cores, joins_cube_cores ? "every cube core and vector core" : "every vector core",
        "Every block must call SyncAll equally often, even one that has no work.");
}

// In mode 0 a flag joins all the cores of this kind, and in mode 1 a pair of vector cores.
struct FlagGroup {
  FlagGroup(uint32_t mode, uint32_t id) : id(id + 16 * mode) {
    if (mode == 0) return;
    first = core_index() & ~1u;
    size = size - first < 2 || (engine::cores_per_block(kThisCore) == 1 && engine::cores_per_block(kOtherCore) != 0)
               ? 1
               : 2;
    if (size == 1) first = core_index();
  }

  // Returns the counter for this core's next set or wait. Every core's n-th wait needs every core's n-th set.
  Counter next(Call call, CounterKind step) const {
    return {CounterKind::kFlagArrivals, id + 32 * kThisCore, first, static_cast<uint32_t>(next_round(call, step, id))};
  }

  uint32_t id, first = 0, size = core_count();
};

// A wait names no mode. A flag of mode 0 or 1 needs the waiter's own set, so a wait that follows none is of mode 2.
// For each flag, a byte of a register holds the mode of this core's last such set, and how many it has yet to wait for.
struct OwnFlagSets {
  OwnFlagSets(Call call, uint64_t id) : shift(8 * id) {
    if (id > 15) engine::fault(call, "there is no flag %u. Use 0 to 15.", static_cast<uint32_t>(id));
    const uint8_t held = __uint128_t(engine::registers().flag_sets) >> shift;
    mode = held >> 7, pending = held & kMost;
  }

  void store() const {
    const __uint128_t others = __uint128_t(engine::registers().flag_sets) & ~(__uint128_t{0xFF} << shift);
    engine::registers().flag_sets = others | __uint128_t{mode << 7 | pending} << shift;
  }

  static constexpr uint32_t kMost = 127;
  uint32_t shift, mode, pending;
};

// The flag is set once the earlier work of `pipe` is done. Mode 2 joins a block's cube core and its vector cores.
inline void set_cross_core_flag(Call call, uint32_t mode, pipe_t pipe, uint64_t id) {
  mark_vector_work();
  OwnFlagSets own(call, id);
  if (mode > 2 || (mode == 1 && ascendc_on_cube)) {
    engine::fault(call, "a %s core of an A2 has no flag mode %u. Use 0 for all cores of its kind, or 2 for its block.",
                  kCoreNames[kThisCore], mode);
  }
  if (mode == 2) {
    require_other_core(call);
    const uint32_t core = core_id(engine::block_index(), kThisCore, engine::sub_block_index());
    return signal(call, {CounterKind::kFlagSetsForBlock, static_cast<uint32_t>(id), core}, pipe);
  }
  own.mode = mode, own.pending += own.pending < own.kMost, own.store();
  signal(call, FlagGroup(mode, id).next(call, CounterKind::kFlagSetsOfCore), pipe);
}

inline void wait_for_cross_core_flag(Call call, uint64_t flag) {
  mark_vector_work();
  OwnFlagSets own(call, flag);
  const uint32_t id = flag, partners = engine::cores_per_block(kOtherCore);
  if (own.pending != 0 || partners == 0) {
    own.pending -= own.pending != 0, own.store();
    const FlagGroup group(own.mode, id);
    return await(call, group.next(call, CounterKind::kFlagWaitsOfCore), group.size,
                 own.mode == 0 ? "every core of its kind to set flag" : "both cores of its pair to set flag",
                 "Every block that the flag joins, this one too, must set it once for each wait.");
  }
  const uint64_t round = next_round(call, CounterKind::kFlagWaitsForBlock, id);
  for (uint32_t partner = 0; partner < partners; ++partner) {
    await(call, {CounterKind::kFlagSetsForBlock, id, core_id(engine::block_index(), kOtherCore, partner)}, round,
          !ascendc_on_cube ? "its cube core to set flag"
          : partner == 0   ? "vector core 0 of its block to set flag"
                           : "vector core 1 of its block to set flag",
          ascendc_on_cube ? "Each vector core of the block must set it once for each wait, even one that has no work."
                          : "The cube core must set it once for each wait.");
  }
}

// IBSet and IBWait pass one message at a time through a slot, which is identified by a vector core and an event.
struct Mailbox {
  Mailbox(Call call, int32_t core, int32_t event) : call(call), core(core), event(event) {
    if (core < 0 || core >= int64_t{core_count()} || event < 0) {
      engine::fault(call, "block %d, event %d names no slot. Use a block below %u, and an event of 0 or more.", core,
                    event, core_count());
    }
    sync(call, Operation::kBarrier, PIPE_ALL, PIPE_ALL, 0);
  }

  Counter operator[](CounterKind what) const { return {what, 0, core, event}; }
  uint64_t next(CounterKind what) const { return engine::signal(call, (*this)[what].packed()); }

  Call call;
  uint32_t core, event;
};

}  // namespace ascendc::lang

namespace AscendC {

// A cube core passes straight through a barrier of vector cores.
template <bool isAIVOnly = true>
ASCENDC_INLINE void SyncAll(ASCENDC_SITE) {
  using namespace ascendc::lang;
  const Call call{"SyncAll", site};
  if (!isAIVOnly && !ascendc_on_cube) require_other_core(call);
  const uint32_t cores = core_count(ASCENDC_VECTOR_CORE) + (isAIVOnly ? 0 : core_count(ASCENDC_CUBE_CORE));
  barrier_across_cores(call, cores, !isAIVOnly, !isAIVOnly || !ascendc_on_cube);
}

// On the chip, this form synchronises through GM. If `usedCores` is given, only that many vector cores take part.
template <bool isAIVOnly = true>
void SyncAll(const GlobalTensor<int32_t>& /*slots*/, const LocalTensor<int32_t>& /*scratch*/, int32_t usedCores = 0,
             ASCENDC_SITE) {
  using namespace ascendc::lang;
  const uint32_t cores = usedCores != 0 ? usedCores : core_count();
  barrier_across_cores({"SyncAll", site}, cores, false, !ascendc_on_cube && core_index() < cores);
}

template <uint8_t mode, pipe_t pipe>
ASCENDC_INLINE void CrossCoreSetFlag(uint16_t id, ASCENDC_SITE) {
  ascendc::lang::set_cross_core_flag({"CrossCoreSetFlag", site}, mode, pipe, id);
}

template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t id, ASCENDC_SITE) {
  ascendc::lang::wait_for_cross_core_flag({"CrossCoreWaitFlag", site}, id);
}

template <bool isAIVOnly = true>
void IBSet(const GlobalTensor<int32_t>& /*slots*/, const LocalTensor<int32_t>& /*scratch*/, int32_t block,
           int32_t event, ASCENDC_SITE) {
  using namespace ascendc::lang;
  if (skips_vector_call({"IBSet", site})) return;
  const Mailbox box({"IBSet", site}, block, event);
  await(box.call, box[CounterKind::kMailWaitsDone], box.next(CounterKind::kMailSetsStarted) - 1, "an IBWait",
        "An IBWait must take each IBSet before the next with the same block and event.");
  signal(box.call, box[CounterKind::kMailSetsDone], PIPE_ALL);
}

template <bool isAIVOnly = true>
void IBWait(const GlobalTensor<int32_t>& /*slots*/, const LocalTensor<int32_t>& /*scratch*/, int32_t block,
            int32_t event, ASCENDC_SITE) {
  using namespace ascendc::lang;
  if (skips_vector_call({"IBWait", site})) return;
  const Mailbox box({"IBWait", site}, block, event);
  await(box.call, box[CounterKind::kMailSetsDone], box.next(CounterKind::kMailWaitsStarted), "an IBSet",
        "Each IBWait needs an IBSet with the same block and event.");
  signal(box.call, box[CounterKind::kMailWaitsDone], PIPE_ALL);
}

}  // namespace AscendC

// `message` has the mode in bits 4 and 5, and the flag from bit 8.
ASCENDC_INLINE void ffts_cross_core_sync(pipe_t pipe, uint64_t message, ASCENDC_SITE) {
  ascendc::lang::set_cross_core_flag({"ffts_cross_core_sync", site}, message >> 4 & 3, pipe, message >> 8);
}

ASCENDC_INLINE void wait_flag_dev(int64_t id, ASCENDC_SITE) {
  ascendc::lang::wait_for_cross_core_flag({"wait_flag_dev", site}, id);
}

// The chip passes flags through the memory at this address. No engine needs it.
inline void set_ffts_base_addr(uint64_t) {}
