// Tracks the happens-before order between the pipes of one core, with vector clocks.
#pragma once

#include <algorithm>
#include <array>

#include "ascendc/spaces.h"
#include "report.h"

namespace ascendc::checker {

using lang::kPipeNames, lang::kPipes;

// For each pipe, the last tick whose work is known to be complete.
using PipeClock = std::array<uint32_t, kPipes>;

class Pipes {
 public:
  Pipes() { ticks_.fill(1); }

  // The timestamp of work that is issued to this pipe now.
  uint32_t tick(pipe_t pipe) const { return ticks_[pipe]; }

  // `release` returns all that a pipe has issued or knows to be complete. A waiter passes that to `acquire`.
  PipeClock release(pipe_t pipe) {
    PipeClock clock = known_[pipe];
    clock[pipe] = ticks_[pipe]++;
    return clock;
  }

  void acquire(pipe_t pipe, const PipeClock& clock) {
    // The scalar unit issues all instructions, so once it has waited for some work, every pipe has.
    for (int waiter = 0; waiter < kPipes; ++waiter) {
      if (waiter != pipe && pipe != PIPE_S) continue;
      for (int other = 0; other < kPipes; ++other)
        known_[waiter][other] = std::max(known_[waiter][other], clock[other]);
    }
  }

  void barrier(pipe_t pipe) {
    if (pipe != PIPE_ALL) {
      known_[pipe][pipe] = ticks_[pipe]++;
      return;
    }
    known_.fill(ticks_);
    for (uint32_t& tick : ticks_) ++tick;
  }

  // Whether the work of `earlier` at `tick` is complete before `later` starts on the same bytes. Where the vendor's
  // compiler would insert a flag or a barrier, this inserts one too.
  bool orders(pipe_t earlier, uint32_t tick, pipe_t later) {
    if (known_[later][earlier] >= tick) return true;
    if (earlier == later) return later == PIPE_S || (later == PIPE_V && is_automatic);
    const bool gets_flag = is_automatic && (earlier == PIPE_S || later == PIPE_S);
    if (gets_flag) acquire(later, release(earlier));
    return gets_flag;
  }

  // Tells the user what to put between two unordered accesses.
  static std::string remedy(pipe_t earlier, pipe_t later) {
    if (earlier == later) return text("Put PipeBarrier<PIPE_", kPipeNames[later], ">() between them.");
    const std::string event = text(kPipeNames[earlier], "_", kPipeNames[later]);
    const bool has_queue = earlier != PIPE_S && later != PIPE_S;
    return text("The event ", event, " is missing: put SetFlag and WaitFlag of HardEvent::", event, " between them",
                has_queue ? ", or pass the buffer through a queue." : ".");
  }

  bool is_automatic = true;  // Whether to model the vendor compiler's automatic synchronisation.

 private:
  PipeClock ticks_;
  std::array<PipeClock, kPipes> known_{};
};

}  // namespace ascendc::checker
