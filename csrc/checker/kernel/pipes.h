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

inline PipeClock latest(PipeClock clock, const PipeClock& other) {
  for (int pipe = 0; pipe < kPipes; ++pipe) clock[pipe] = std::max(clock[pipe], other[pipe]);
  return clock;
}

// A vector core has no PIPE_M of its own. There, that pipe stands for its Matmul objects, whose work a cube core does.
class Pipes {
 public:
  explicit Pipes(AscendcCoreKind kind) : is_vector_core_(kind == ASCENDC_VECTOR_CORE) { ticks_.fill(1); }

  // The timestamp of work that is issued to this pipe now.
  uint32_t tick(pipe_t pipe) const { return ticks_[pipe]; }

  // All that a pipe has issued or knows to be complete.
  PipeClock issued(pipe_t pipe) const {
    PipeClock clock = known_[pipe];
    clock[pipe] = ticks_[pipe];
    return clock;
  }

  // Returns the same, and ends the pipe's tick. A waiter passes the result to `acquire`.
  PipeClock release(pipe_t pipe) {
    const PipeClock clock = issued(pipe);
    ++ticks_[pipe];
    return clock;
  }

  void acquire(pipe_t pipe, const PipeClock& clock) {
    // The scalar unit issues all instructions, so once it has waited for some work, every pipe has.
    for (int waiter = 0; waiter < kPipes; ++waiter) {
      if (waiter == pipe || pipe == PIPE_S) known_[waiter] = latest(known_[waiter], clock);
    }
  }

  void barrier(pipe_t pipe) {
    if (pipe != PIPE_ALL) {
      known_[pipe][pipe] = ticks_[pipe]++;
      return;
    }
    PipeClock complete = ticks_;
    if (is_vector_core_) {
      complete[PIPE_M] = 0;
      for (int other = 0; other < kPipes; ++other) {
        if (other != PIPE_M) complete[PIPE_M] = std::max(complete[PIPE_M], known_[other][PIPE_M]);
      }
    }
    known_.fill(complete);
    for (uint32_t& tick : ticks_) ++tick;
  }

  // Whether the kernel's own flags and barriers make `later` wait for that work.
  bool has_waited(pipe_t earlier, uint32_t tick, pipe_t later) const { return known_[later][earlier] >= tick; }

  // Whether the work of `earlier` at `tick` is complete before `later` starts on the same bytes. Where the vendor's
  // compiler would insert a flag or a barrier, this inserts one too.
  bool orders(pipe_t earlier, uint32_t tick, pipe_t later) {
    if (has_waited(earlier, tick, later)) return true;
    if (earlier == later) return later == PIPE_S || later == PIPE_M || (later == PIPE_V && is_automatic);
    // Only a Matmul object shares memory between PIPE_M and the scalar unit, and no compiler sees what it accesses.
    const bool gets_flag = is_automatic && earlier != PIPE_M && (earlier == PIPE_S || later == PIPE_S);
    if (gets_flag) acquire(later, release(earlier));
    return gets_flag;
  }

  // Tells the user what to put between two unordered accesses.
  std::string remedy(pipe_t earlier, pipe_t later, bool is_in_gm = false) const {
    if (earlier == PIPE_M && (is_vector_core_ || is_in_gm))
      return "Wait for the Matmul object first, with WaitIterateAll or End.";
    if (later == PIPE_M && (is_vector_core_ || is_in_gm)) return "Put PipeBarrier<PIPE_ALL>() between them.";
    if (earlier == later) return text("Put PipeBarrier<PIPE_", kPipeNames[later], ">() between them.");
    const std::string event = text(kPipeNames[earlier], "_", kPipeNames[later]);
    const auto involves = [&](pipe_t pipe) { return earlier == pipe || later == pipe; };
    const bool has_queue = !involves(PIPE_S) && (!involves(PIPE_FIX) || involves(PIPE_M));
    return text("The event ", event, " is missing: put SetFlag and WaitFlag of HardEvent::", event, " between them",
                has_queue ? ", or pass the buffer through a queue." : ".");
  }

  bool is_automatic = true;  // Whether to model the vendor compiler's automatic synchronisation.

 private:
  const bool is_vector_core_;
  PipeClock ticks_;
  std::array<PipeClock, kPipes> known_{};
};

}  // namespace ascendc::checker
