// The rules about flags: every wait needs a set, and every set a wait.
#include "flags.h"

namespace ascendc::checker {

void Flags::sync(const Where& where, const lang::Instruction& instruction) {
  if (instruction.operation == lang::Operation::kBarrier) return pipes_.barrier(instruction.pipe);
  const pipe_t from = instruction.flag.from, to = instruction.flag.to;
  const int event = instruction.flag.id;
  if (event < 0 || event > 7) {
    reporter_.report(Rule::kFieldRange, where, {},
                     [&] { return text("there is no event id ", event, ". Use 0 to 7, or take one from the TPipe."); });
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

void Flags::finish() {
  for (const auto& entry : pending_) {
    if (entry.second.empty()) continue;
    reporter_.report(Rule::kStrayFlag, entry.second.front().where, {}, [&] {
      return text(describe(entry.first), " is still set when the kernel ends. Wait for it after the last pass.");
    });
  }
}

std::string Flags::describe(const Flag& flag) {
  const auto [from, to, event] = flag;
  return text("flag ", event, " of ", kPipeNames[from], "_", kPipeNames[to]);
}

}  // namespace ascendc::checker
