// Records the last accesses to each byte of GM in one launch, and checks that each new access is ordered after them.
#pragma once

#include <unordered_map>
#include <vector>

#include "arguments.h"
#include "pipes.h"
#include "range_map.h"

namespace ascendc::checker {

// A block's vector clock. The block's epoch rises with each signal that it gives.
struct BlockClock {
  uint32_t block;
  Pipes* pipes;
  uint32_t epoch = 1;
  std::vector<uint32_t> known_epochs = {};  // For each block, the last epoch known to be complete.
};

class GmRaces {
 public:
  GmRaces(Reporter& reporter, uint32_t blocks) : reporter_(reporter), blocks_(blocks) {}

  void access(BlockClock& clock, const Where& where, pipe_t pipe, lang::Use use, const Argument& argument, Span span);

  void signal(BlockClock& clock, uint64_t counter);
  void awaited(BlockClock& clock, uint64_t counter);
  void flush_scalar_cache(BlockClock& clock) { flushed_ticks_[clock.block] = clock.pipes->release(PIPE_S)[PIPE_S]; }

 private:
  struct Access {
    bool operator==(const Access& other) const {
      return block == other.block && tick == other.tick && epoch == other.epoch && where == other.where;
    }

    bool happens_before(const BlockClock& clock) const {
      return block < clock.known_epochs.size() && clock.known_epochs[block] >= epoch;
    }

    Where where;
    pipe_t pipe = PIPE_S;
    uint32_t block = 0, epoch = 0, tick = 0;
  };

  // Reads, or atomic updates, which do not conflict with each other. Keeping the last two from different blocks is
  // enough, because any new access is from a different block than one of the two.
  struct Concurrent {
    bool operator==(const Concurrent& other) const { return last == other.last && before == other.before; }

    void add(const Access& access) {
      if (access.block != last.block) before = last;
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
    BlockClock& clock;
    Access now;
    lang::Use use;
    const Argument& argument;
    Span span;
  };

  void check_order(const Current& current, const Access& earlier, lang::Use earlier_use, Span shared);
  void check_lines(const Current& current);

  Reporter& reporter_;
  const uint32_t blocks_;
  RangeMap<History> histories_;
  bool has_scalar_stores_ = false;
  std::unordered_map<uint64_t, std::vector<uint32_t>> signalled_;  // By counter.
  std::unordered_map<uint32_t, uint32_t> flushed_ticks_;           // By block.
};

}  // namespace ascendc::checker
