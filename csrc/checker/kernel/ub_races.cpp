// The rules about races between pipes on UB.
#include "ub_races.h"

namespace ascendc::checker {

void UbRaces::access(const Where& where, uint32_t serial, pipe_t pipe, lang::Use use, uint32_t begin, uint32_t end) {
  // Scalar accesses drop their serial, so that the stores of one loop merge into a single range.
  const Access now{where, pipe, pipes_.tick(pipe), pipe == PIPE_S ? 0 : serial};
  const bool is_write = use != lang::Use::kRead;
  const auto check_order = [&](const Access& earlier, bool was_write, uint32_t address) {
    if (earlier.tick == 0 || earlier.serial == serial || pipes_.orders(earlier.pipe, earlier.tick, pipe)) return;
    race(earlier, was_write, now, is_write, address);
  };
  if (!is_write && pipe != PIPE_V && pipe != PIPE_MTE3) {
    return histories_.visit(
        begin, end, [&](uint64_t at, uint64_t, const History& history) { check_order(history.write, true, at); });
  }
  histories_.update(begin, end, [&](uint64_t at, uint64_t, History& history) {
    if (!is_write) {
      check_order(history.write, true, at);
      (pipe == PIPE_V ? history.vector_read : history.copy_read) = now;
      return;
    }
    check_order(history.copy_read, false, at);
    check_order(history.vector_read, false, at);
    check_order(history.write, true, at);
    history = {now, {}, {}};
  });
}

void UbRaces::race(const Access& earlier, bool was_write, const Access& later, bool is_write, uint32_t address) {
  const bool are_copies = earlier.pipe == later.pipe && later.pipe != PIPE_V;
  reporter_.report(are_copies ? Rule::kCopyOrder : Rule::kPipeRace, later.where, earlier.where, [&] {
    return text(is_write ? "writes " : "reads ", buffers_.describe(address), " on PIPE_", kPipeNames[later.pipe],
                " while ", earlier.where, " may still be ", was_write ? "writing" : "reading", " it on PIPE_",
                kPipeNames[earlier.pipe], ". ", Pipes::remedy(earlier.pipe, later.pipe));
  });
}

}  // namespace ascendc::checker
