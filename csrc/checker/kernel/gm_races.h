// Records the last accesses to each byte of GM in one launch, and checks that each new access is ordered after them.
#pragma once

#include <unordered_map>

#include "arguments.h"
#include "core_clock.h"
#include "range_map.h"

namespace ascendc::checker {

class GmRaces {
 public:
  GmRaces(Reporter& reporter, uint32_t blocks) : reporter_(reporter), blocks_(blocks) {}

  void access(CoreClock& clock, const Where& where, pipe_t pipe, lang::Use use, const Argument& argument, Span span);

  void flush_scalar_cache(CoreClock& clock) { flushed_ticks_[clock.core.value] = clock.pipes.release(PIPE_S)[PIPE_S]; }

 private:
  struct Access {
    bool operator==(const Access& other) const {
      return core == other.core && tick == other.tick && epoch == other.epoch && where == other.where;
    }

    // These two are for an access by another core.
    bool is_issued_before(const CoreClock& clock) const { return clock.known.of(core).epoch >= epoch; }
    bool happens_before(const CoreClock& clock) const { return clock.known.of(core).complete[pipe] >= tick; }

    Where where;
    pipe_t pipe = PIPE_S;
    CoreNumber core;
    uint32_t epoch = 0, tick = 0;
  };

  // Reads, or atomic updates, which do not conflict with each other. Keeping the last two from different cores is
  // enough, because any new access is from a different core than one of the two.
  struct Concurrent {
    bool operator==(const Concurrent& other) const { return last == other.last && before == other.before; }

    void add(const Access& access) {
      // A Matmul object may outlast any later work of its core.
      if (access.core != last.core || (last.pipe == PIPE_M && access.pipe != PIPE_M)) before = last;
      last = access;
    }

    Access last, before;
  };

  struct History {
    bool operator==(const History& other) const {
      return write == other.write && atomics == other.atomics && reads == other.reads;
    }

    Access write;
    Concurrent atomics, reads;
  };

  struct Current {
    CoreClock& clock;
    Access now;
    lang::Use use;
    const Argument& argument;
    Span span;
  };

  void check_order(const Current& current, const Access& earlier, lang::Use earlier_use, Span shared);
  void report_race(const Current& current, const Access& earlier, lang::Use earlier_use, Span shared);
  static std::string describe(const Current& current, Span shared);
  void check_lines(const Current& current);

  Reporter& reporter_;
  const uint32_t blocks_;
  RangeMap<History> histories_;
  bool has_scalar_stores_ = false;
  std::unordered_map<uint32_t, uint32_t> flushed_ticks_;  // By core.
};

}  // namespace ascendc::checker
