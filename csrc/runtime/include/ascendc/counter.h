// Names the counters that the cores of a launch share, on which all waiting between cores is built.
#pragma once

#include <stdint.h>

namespace ascendc::lang {

enum class CounterKind : uint8_t {
  // Cores signal and await these, and observers are told.
  kFlagArrivals,      // One round of a flag of mode 0 or 1.
  kFlagSetsForBlock,  // One core's sets of a flag of mode 2. A core's n-th wait needs the n-th.
  kBarrierArrivals,   // One round of SyncAll.
  kMailSetsDone,
  kMailWaitsDone,
  // These only number a core's calls.
  kBarriersOfCore,
  kFlagSetsOfCore,
  kFlagWaitsOfCore,
  kFlagWaitsForBlock,
  kMailSetsStarted,
  kMailWaitsStarted,
};

struct Counter {
  constexpr uint64_t packed() const {
    return uint64_t{round} << 32 | owner << 12 | id << 4 | static_cast<uint32_t>(kind);
  }

  static constexpr Counter unpacked(uint64_t bits) {
    return {CounterKind(bits % 16), uint32_t(bits) >> 4 & 0xFF, uint32_t(bits) >> 12, uint32_t(bits >> 32)};
  }

  constexpr bool is_of_flag() const { return kind <= CounterKind::kFlagSetsForBlock; }
  constexpr uint32_t flag() const { return id % 16; }

  CounterKind kind;
  uint32_t id;     // 8 bits.
  uint32_t owner;  // 20 bits, for a core or a group of cores.
  uint32_t round = 0;
};

}  // namespace ascendc::lang
