// Tracks the flags and barriers that a kernel places itself, and the order that they impose on its pipes.
// Every wait needs a set, and every set a wait.
#pragma once

#include <deque>
#include <map>

#include "ascendc/instruction.h"
#include "pipes.h"

namespace ascendc::checker {

class Flags {
 public:
  Flags(Reporter& reporter, Pipes& pipes) : reporter_(reporter), pipes_(pipes) {}

  void sync(const Where& where, const lang::Instruction& instruction) {
    if (instruction.operation == lang::Operation::kBarrier) return pipes_.barrier(instruction.pipe);
    const pipe_t from = instruction.flag.from, to = instruction.flag.to;
    const int event = instruction.flag.id;
    if (event < 0 || event > 7) {
      reporter_.report(Rule::kFieldRange, where, {}, [&] {
        return text("there is no event id ", event, ". Use 0 to 7, or take one from the TPipe.");
      });
    }
    const Flag flag{from, to, event};
    std::deque<PendingSet>& pending = pending_[flag];
    if (instruction.operation == lang::Operation::kSetFlag) {
      if (!pending.empty()) {
        reporter_.report(Rule::kStrayFlag, where, pending.back().where, [&] {
          return text(describe(flag), " is still set by ", pending.back().where,
                      ". Wait for it first, or use another id.");
        });
      }
      pending.push_back({where, pipes_.release(from)});
    } else if (pending.empty()) {
      reporter_.report(Rule::kMissingFlag, where, {}, [&] {
        return text("nothing has set ", describe(flag),
                    ", so the chip would hang. Set it first; a loop that starts with a wait needs a set before it.");
      });
    } else {
      pipes_.acquire(to, pending.front().clock);
      pending.pop_front();
    }
  }

  void finish() {
    for (const auto& entry : pending_) {
      if (entry.second.empty()) continue;
      reporter_.report(Rule::kStrayFlag, entry.second.front().where, {}, [&] {
        return text(describe(entry.first), " is still set when the kernel ends. Wait for it after the last pass.");
      });
    }
  }

 private:
  struct PendingSet {
    Where where;
    PipeClock clock;
  };

  using Flag = std::tuple<pipe_t, pipe_t, int>;

  static std::string describe(const Flag& flag) {
    const auto [from, to, event] = flag;
    return text("flag ", event, " of ", kPipeNames[from], "_", kPipeNames[to]);
  }

  Reporter& reporter_;
  Pipes& pipes_;
  std::map<Flag, std::deque<PendingSet>> pending_;
};

}  // namespace ascendc::checker
