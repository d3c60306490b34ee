// Who last used each byte of GM in one launch, and so whether the next access is ordered after them.
#pragma once

#include <unordered_map>
#include <vector>

#include "arguments.h"
#include "pipes.h"

namespace ascendc::checker {

// A block, and what it has heard from the others. Its epoch goes up with each signal that it gives.
struct Party {
  uint32_t block;
  Pipes* pipes;
  uint32_t epoch = 1;
  std::vector<uint32_t> heard = {};  // By block: the last epoch whose work is known to be complete.
};

class GmRaces {
 public:
  GmRaces(Reporter& reporter, uint32_t blocks) : reporter_(reporter), blocks_(blocks) {}

  void access(Party& party, const Where& where, pipe_t pipe, lang::Use use, const Argument& argument, Span span);

  void signal(Party& party, uint64_t counter);
  void awaited(Party& party, uint64_t counter);
  void flush_scalar_cache(Party& party);

 private:
  struct Access {
    bool operator==(const Access& other) const {
      return block == other.block && tick == other.tick && epoch == other.epoch && where == other.where;
    }

    Where where;
    pipe_t pipe = PIPE_S;
    uint32_t block = 0, epoch = 0, tick = 0;
  };

  // Accesses that do not conflict with each other. Two from different blocks suffice, since any block differs from one.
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

  struct Visit {
    Party& party;
    Access now;
    lang::Use use;
    const Argument& argument;
    Span span;
  };

  static bool has_heard(const Party& party, const Access& earlier);
  void follow(const Visit& visit, const Access& earlier, lang::Use earlier_use, Span shared);
  void check_lines(const Visit& visit);

  Reporter& reporter_;
  const uint32_t blocks_;
  RangeMap<History> histories_;
  bool has_scalar_stores_ = false;
  std::unordered_map<uint64_t, std::vector<uint32_t>> signalled_;  // By counter.
  std::unordered_map<uint32_t, uint32_t> flushed_ticks_;           // By block.
};

}  // namespace ascendc::checker
