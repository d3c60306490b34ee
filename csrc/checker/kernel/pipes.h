// Tracks the happens-before order between the pipes of one core, with vector clocks.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "ascendc/spaces.h"

namespace ascendc::checker {

using lang::kPipeNames;
using lang::kPipes;

// For each pipe, the last tick whose work is known to be complete.
using PipeClock = std::array<uint32_t, kPipes>;

class Pipes {
 public:
  Pipes() { ticks_.fill(1); }

  // The timestamp of work that is issued to this pipe now.
  uint32_t tick(pipe_t pipe) const { return ticks_[pipe]; }

  // `release` returns all that a pipe has issued or knows to be complete. A waiter passes that to `acquire`.
  PipeClock release(pipe_t pipe);
  void acquire(pipe_t pipe, const PipeClock& clock);
  void barrier(pipe_t pipe);

  // Whether the work of `earlier` at `tick` is complete before `later` starts on the same bytes. Where the vendor's
  // compiler would insert a flag or a barrier, this inserts one too.
  bool orders(pipe_t earlier, uint32_t tick, pipe_t later) {
    return known_[later][earlier] >= tick || (earlier == later ? is_in_order(later) : insert_flag(earlier, later));
  }

  // Tells the user what to put between two unordered accesses.
  static std::string remedy(pipe_t earlier, pipe_t later);

  bool is_automatic = true;  // Whether to model the vendor compiler's automatic synchronisation.

 private:
  bool is_in_order(pipe_t pipe) const { return pipe == PIPE_S || (pipe == PIPE_V && is_automatic); }
  bool insert_flag(pipe_t earlier, pipe_t later);

  PipeClock ticks_;
  std::array<PipeClock, kPipes> known_{};
};

}  // namespace ascendc::checker
