// The rules about races on GM, between pipes and between cores.
#include "gm_races.h"

namespace ascendc::checker {
namespace {

using lang::Use;

constexpr uint64_t kLine = 64;

const char* verb(Use use) { return use == Use::kRead ? "reads" : use == Use::kWrite ? "writes" : "atomically updates"; }

}  // namespace

void GmRaces::access(CoreClock& clock, const Where& where, pipe_t pipe, Use use, const Argument& argument, Span span) {
  const Current current{clock, {where, pipe, clock.core, clock.epoch, clock.pipes.tick(pipe)}, use, argument, span};
  histories_.update(span.begin, span.end, [&](uint64_t begin, uint64_t end, History& history) {
    const auto check_both = [&](const Concurrent& earlier, Use earlier_use) {
      if (use == earlier_use) return;
      check_order(current, earlier.last, earlier_use, {begin, end});
      check_order(current, earlier.before, earlier_use, {begin, end});
    };
    check_order(current, history.write, Use::kWrite, {begin, end});
    check_both(history.atomics, Use::kAtomic);
    check_both(history.reads, Use::kRead);
    if (use == Use::kWrite) {
      history = {current.now, {}, {}};
    } else {
      (use == Use::kRead ? history.reads : history.atomics).add(current.now);
    }
  });
  has_scalar_stores_ |= use == Use::kWrite && pipe == PIPE_S;
  if (use != Use::kRead && has_scalar_stores_ && (blocks_ > 1 || clock.is_mixed)) check_lines(current);
}

void GmRaces::check_order(const Current& current, const Access& earlier, Use earlier_use, Span shared) {
  if (earlier.tick == 0) return;
  const Access& now = current.now;
  Pipes& pipes = current.clock.pipes;
  if (earlier.core == now.core) {
    const bool is_over = earlier.pipe == PIPE_S && earlier_use == Use::kRead;
    if (is_over || pipes.orders(earlier.pipe, earlier.tick, now.pipe)) return;
    reporter_.report(earlier.pipe == now.pipe ? Rule::kCopyOrder : Rule::kPipeRace, now.where, earlier.where, [&] {
      return text(describe(current, shared), " on PIPE_", kPipeNames[now.pipe], " while ", earlier.where,
                  " may still be ", earlier_use == Use::kRead ? "reading" : "writing", " them on PIPE_",
                  kPipeNames[earlier.pipe], ". ", pipes.remedy(earlier.pipe, now.pipe, /*is_in_gm=*/true));
    });
  } else if (!earlier.happens_before(current.clock)) {
    report_race(current, earlier, earlier_use, shared);
  } else if (earlier.pipe == PIPE_S && earlier_use == Use::kWrite && current.use != Use::kWrite &&
             flushed_ticks_[earlier.core.value] < earlier.tick) {
    reporter_.report(Rule::kUnflushedStore, now.where, earlier.where, [&] {
      return text(describe(current, shared), ", but what ", earlier.core.describe(current.clock.is_mixed),
                  " stored there (", earlier.where,
                  ") may still be in that core's scalar cache. Call DataCacheCleanAndInvalid after the store.");
    });
  }
}

void GmRaces::report_race(const Current& current, const Access& earlier, Use earlier_use, Span shared) {
  const Access& now = current.now;
  const bool has_read = current.use == Use::kRead || earlier_use == Use::kRead;
  // Allow a copy that is rounded up to whole blocks: it reads a little of another core's share, and ignores it.
  const pipe_t reader = current.use == Use::kRead ? now.pipe : earlier.pipe;
  if (has_read && reader != PIPE_S && reader != PIPE_M && shared.end - shared.begin < lang::kBlockBytes) return;
  const bool has_flag = earlier.is_issued_before(current.clock);
  const bool joins_kinds = earlier.core.is_cube() != now.core.is_cube();
  const Rule rule = joins_kinds ? Rule::kCubeVectorRace
                    : has_flag  ? Rule::kFlagPipe
                    : has_read  ? Rule::kCoreReadRace
                                : Rule::kCoreRace;
  const auto remedy = [&]() -> std::string {
    if (has_flag && earlier.pipe == PIPE_M) return "That core must wait for its Matmul object before it signals.";
    if (has_flag) {
      return text("That core sets a flag afterwards, but on a pipe that does not wait for PIPE_",
                  kPipeNames[earlier.pipe], ". Set it on PIPE_", kPipeNames[earlier.pipe], ".");
    }
    if (joins_kinds && earlier.core.block() == now.core.block()) {
      return "The core that should go first must call CrossCoreSetFlag, and the other CrossCoreWaitFlag. A buffer "
             "that is used again needs a flag back too.";
    }
    if (joins_kinds) return "Put a SyncAll<false> between them.";
    if (has_read || current.use != earlier_use) return "Put a SyncAll between them.";
    if (now.pipe == PIPE_M) return "Give each core its own part of C, or add to it with IterateAll's atomic argument.";
    return "Give each core its own bytes (a tail that is rounded up spills over), or use SetAtomicAdd.";
  };
  reporter_.report(rule, now.where, earlier.where, [&] {
    return text(describe(current, shared), ", which ", earlier.core.describe(current.clock.is_mixed), " also ",
                verb(earlier_use), " (", earlier.where, "), in no fixed order. ", remedy());
  });
}

std::string GmRaces::describe(const Current& current, Span shared) {
  const uint64_t start = current.argument.span.begin;
  return text(verb(current.use), " bytes ", int64_t(shared.begin - start), " to ", int64_t(shared.end - start), " of ",
              current.argument.name);
}

// The scalar cache writes back whole lines, so a scalar store can undo another core's write to the same line.
void GmRaces::check_lines(const Current& current) {
  const auto check = [&](uint64_t, uint64_t, const History& history) {
    for (const Access* other : {&history.write, &history.atomics.last, &history.atomics.before}) {
      const bool is_scalar = other->pipe == PIPE_S || current.now.pipe == PIPE_S;
      if (other->tick == 0 || other->core == current.now.core || !is_scalar || other->is_issued_before(current.clock))
        continue;
      reporter_.report(Rule::kCacheLine, current.now.where, other->where, [&] {
        return text("writes byte ", int64_t(current.span.begin - current.argument.span.begin), " of ",
                    current.argument.name, ", in a 64-byte line that ", other->core.describe(current.clock.is_mixed),
                    " also writes (", other->where,
                    "). A scalar store writes back its whole line, so one update is lost. Give each core whole lines, "
                    "or copy out with DataCopyPad.");
      });
    }
  };
  histories_.visit(current.span.begin / kLine * kLine, current.span.begin, check);
  histories_.visit(current.span.end, (current.span.end + kLine - 1) / kLine * kLine, check);
}

}  // namespace ascendc::checker
