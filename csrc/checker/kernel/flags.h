// Tracks the flags and barriers that a kernel places itself, and the order that they impose on its pipes.
#pragma once

#include <deque>
#include <map>

#include "ascendc/instruction.h"
#include "pipes.h"
#include "report.h"

namespace ascendc::checker {

class Flags {
 public:
  Flags(Reporter& reporter, Pipes& pipes) : reporter_(reporter), pipes_(pipes) {}

  void sync(const Where& where, const lang::Instruction& instruction);
  void finish();

 private:
  struct PendingSet {
    Where where;
    PipeClock clock;
  };

  using Flag = std::tuple<pipe_t, pipe_t, int>;

  static std::string describe(const Flag& flag);

  Reporter& reporter_;
  Pipes& pipes_;
  std::map<Flag, std::deque<PendingSet>> pending_;
};

}  // namespace ascendc::checker
