// Happens-before between the pipes of one core, by vector clocks.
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

  // What work issued to this pipe now is stamped with.
  uint32_t tick(pipe_t pipe) const { return ticks_[pipe]; }

  // What whoever waits for this pipe's work so far will know.
  PipeClock release(pipe_t pipe);
  void acquire(pipe_t pipe, const PipeClock& clock);
  void barrier(pipe_t pipe);

  // Whether earlier work is complete before `later` starts on the same bytes. Where the vendor's compiler would insert
  // a flag or a barrier, this does so too.
  bool orders(pipe_t earlier, uint32_t tick, pipe_t later) {
    return known_[later][earlier] >= tick || (earlier == later ? is_in_order(later) : insert_flag(earlier, later));
  }

  // What the kernel should put between the two.
  static std::string remedy(pipe_t earlier, pipe_t later);

  bool is_automatic = true;

 private:
  bool is_in_order(pipe_t pipe) const { return pipe == PIPE_S || (pipe == PIPE_V && is_automatic); }
  bool insert_flag(pipe_t earlier, pipe_t later);

  PipeClock ticks_;
  std::array<PipeClock, kPipes> known_{};
};

}  // namespace ascendc::checker
