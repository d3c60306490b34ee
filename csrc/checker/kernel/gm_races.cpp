// The rules about races on GM, between pipes and between blocks.
#include "gm_races.h"

namespace ascendc::checker {
namespace {

using lang::Use;

constexpr uint64_t kLine = 64;

const char* verb(Use use) { return use == Use::kRead ? "reads" : use == Use::kWrite ? "writes" : "atomically updates"; }

void join(std::vector<uint32_t>& clock, const std::vector<uint32_t>& other) {
  clock.resize(std::max(clock.size(), other.size()));
  for (size_t block = 0; block < other.size(); ++block) clock[block] = std::max(clock[block], other[block]);
}

}  // namespace

void GmRaces::access(BlockClock& clock, const Where& where, pipe_t pipe, Use use, const Argument& argument, Span span) {
  const Current current{clock, {where, pipe, clock.block, clock.epoch, clock.pipes->tick(pipe)}, use, argument, span};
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
  if (use != Use::kRead && has_scalar_stores_ && blocks_ > 1) check_lines(current);
}

void GmRaces::signal(BlockClock& clock, uint64_t counter) {
  if (blocks_ > runtime::kMaxResidentBlocks) return;  // Such blocks cannot wait, so signals order nothing.
  clock.known_epochs.resize(blocks_);
  clock.known_epochs[clock.block] = clock.epoch++;
  join(signalled_[counter], clock.known_epochs);
}

void GmRaces::awaited(BlockClock& clock, uint64_t counter) { join(clock.known_epochs, signalled_[counter]); }

void GmRaces::check_order(const Current& current, const Access& earlier, Use earlier_use, Span shared) {
  if (earlier.tick == 0) return;
  const Access& now = current.now;
  const auto action = [&] {
    const uint64_t start = current.argument.span.begin;
    return text(verb(current.use), " bytes ", int64_t(shared.begin - start), " to ", int64_t(shared.end - start),
                " of ", current.argument.name);
  };
  if (earlier.block == now.block) {
    const bool is_over = earlier.pipe == PIPE_S && earlier_use == Use::kRead;
    if (is_over || current.clock.pipes->orders(earlier.pipe, earlier.tick, now.pipe)) return;
    reporter_.report(earlier.pipe == now.pipe ? Rule::kCopyOrder : Rule::kPipeRace, now.where, earlier.where, [&] {
      return text(action(), " on PIPE_", kPipeNames[now.pipe], " while ", earlier.where, " may still be ",
                  earlier_use == Use::kRead ? "reading" : "writing", " them on PIPE_", kPipeNames[earlier.pipe], ". ",
                  Pipes::remedy(earlier.pipe, now.pipe));
    });
  } else if (!earlier.happens_before(current.clock)) {
    const bool has_read = current.use == Use::kRead || earlier_use == Use::kRead;
    // Allow a copy that is rounded up to whole blocks: it reads a little of another core's share, and ignores it.
    const pipe_t reader = current.use == Use::kRead ? now.pipe : earlier.pipe;
    if (has_read && reader != PIPE_S && shared.end - shared.begin < lang::kBlockBytes) return;
    reporter_.report(has_read ? Rule::kCoreReadRace : Rule::kCoreRace, now.where, earlier.where, [&] {
      return text(action(), ", which block ", earlier.block, " also ", verb(earlier_use), " (", earlier.where,
                  "), in no fixed order. ",
                  has_read || current.use != earlier_use
                      ? "Put a SyncAll between them."
                      : "Give each core its own bytes (a tail that is rounded up spills over), or use SetAtomicAdd.");
    });
  } else if (earlier.pipe == PIPE_S && earlier_use == Use::kWrite && current.use != Use::kWrite &&
             flushed_ticks_[earlier.block] < earlier.tick) {
    reporter_.report(Rule::kUnflushedStore, now.where, earlier.where, [&] {
      return text(action(), ", but what block ", earlier.block, " stored there (", earlier.where,
                  ") may still be in that core's scalar cache. Call DataCacheCleanAndInvalid after the store.");
    });
  }
}

// The scalar cache writes back whole lines, so a scalar store can undo another core's write to the same line.
void GmRaces::check_lines(const Current& current) {
  const auto check = [&](uint64_t, uint64_t, const History& history) {
    for (const Access* other : {&history.write, &history.atomics.last, &history.atomics.before}) {
      const bool is_scalar = other->pipe == PIPE_S || current.now.pipe == PIPE_S;
      if (other->tick == 0 || other->block == current.now.block || !is_scalar || other->happens_before(current.clock))
        continue;
      reporter_.report(Rule::kCacheLine, current.now.where, other->where, [&] {
        return text("writes byte ", int64_t(current.span.begin - current.argument.span.begin), " of ",
                    current.argument.name, ", in a 64-byte line that block ", other->block, " also writes (",
                    other->where,
                    "). A scalar store writes back its whole line, so one update is lost. Give each core whole lines, "
                    "or copy out with DataCopyPad.");
      });
    }
  };
  histories_.visit(current.span.begin / kLine * kLine, current.span.begin, check);
  histories_.visit(current.span.end, (current.span.end + kLine - 1) / kLine * kLine, check);
}

}  // namespace ascendc::checker
