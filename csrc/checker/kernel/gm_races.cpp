#include "gm_races.h"

#include "devices/host/launch_sync.h"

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

void GmRaces::access(Party& party, const Where& where, pipe_t pipe, Use use, const Argument& argument, Span span) {
  const Visit visit{party, {where, pipe, party.block, party.epoch, party.pipes->tick(pipe)}, use, argument, span};
  histories_.update(span.begin, span.end, [&](uint64_t begin, uint64_t end, History& history) {
    const auto follow_both = [&](const Concurrent& earlier, Use earlier_use) {
      if (use == earlier_use) return;
      follow(visit, earlier.last, earlier_use, {begin, end});
      follow(visit, earlier.before, earlier_use, {begin, end});
    };
    follow(visit, history.write, Use::kWrite, {begin, end});
    follow_both(history.atomics, Use::kAtomic);
    follow_both(history.reads, Use::kRead);
    if (use == Use::kWrite) {
      history = {visit.now, {}, {}};
    } else {
      (use == Use::kRead ? history.reads : history.atomics).add(visit.now);
    }
  });
  has_scalar_stores_ |= use == Use::kWrite && pipe == PIPE_S;
  if (use != Use::kRead && has_scalar_stores_ && blocks_ > 1) check_lines(visit);
}

void GmRaces::signal(Party& party, uint64_t counter) {
  if (blocks_ > runtime::kMostResidentBlocks) return;  // They cannot wait, so their signals order nothing.
  party.heard.resize(blocks_);
  party.heard[party.block] = party.epoch++;
  join(signalled_[counter], party.heard);
}

void GmRaces::awaited(Party& party, uint64_t counter) { join(party.heard, signalled_[counter]); }

void GmRaces::flush_scalar_cache(Party& party) { flushed_ticks_[party.block] = party.pipes->release(PIPE_S)[PIPE_S]; }

bool GmRaces::has_heard(const Party& party, const Access& earlier) {
  return earlier.block < party.heard.size() && party.heard[earlier.block] >= earlier.epoch;
}

void GmRaces::follow(const Visit& visit, const Access& earlier, Use earlier_use, Span shared) {
  if (earlier.tick == 0) return;
  const Access& now = visit.now;
  const auto action = [&] {
    const uint64_t start = visit.argument.span.begin;
    return text(verb(visit.use), " bytes ", int64_t(shared.begin - start), " to ", int64_t(shared.end - start), " of ",
                visit.argument.name);
  };
  if (earlier.block == now.block) {
    const bool is_over = earlier.pipe == PIPE_S && earlier_use == Use::kRead;
    if (is_over || visit.party.pipes->orders(earlier.pipe, earlier.tick, now.pipe)) return;
    reporter_.report(earlier.pipe == now.pipe ? Rule::kCopyOrder : Rule::kPipeRace, now.where, earlier.where, [&] {
      return text(action(), " on PIPE_", kPipeNames[now.pipe], " while ", earlier.where, " may still be ",
                  earlier_use == Use::kRead ? "reading" : "writing", " them on PIPE_", kPipeNames[earlier.pipe], ". ",
                  Pipes::remedy(earlier.pipe, now.pipe));
    });
  } else if (!has_heard(visit.party, earlier)) {
    const bool has_read = visit.use == Use::kRead || earlier_use == Use::kRead;
    // A copy that is rounded up reads a little of its neighbour's share, and throws that away.
    const pipe_t reader = visit.use == Use::kRead ? now.pipe : earlier.pipe;
    if (has_read && reader != PIPE_S && shared.end - shared.begin < lang::kBlockBytes) return;
    reporter_.report(has_read ? Rule::kCoreReadRace : Rule::kCoreRace, now.where, earlier.where, [&] {
      return text(action(), ", which block ", earlier.block, " also ", verb(earlier_use), " (", earlier.where,
                  "), in no fixed order. ",
                  has_read || visit.use != earlier_use
                      ? "Put a SyncAll between them."
                      : "Give each core its own bytes (a tail that is rounded up spills over), or use SetAtomicAdd.");
    });
  } else if (earlier.pipe == PIPE_S && earlier_use == Use::kWrite && visit.use != Use::kWrite &&
             flushed_ticks_[earlier.block] < earlier.tick) {
    reporter_.report(Rule::kUnflushedStore, now.where, earlier.where, [&] {
      return text(action(), ", but what block ", earlier.block, " stored there (", earlier.where,
                  ") may still be in that core's scalar cache. Call DataCacheCleanAndInvalid after the store.");
    });
  }
}

// The scalar cache writes back whole lines, and so undoes what another core wrote to the rest of one.
void GmRaces::check_lines(const Visit& visit) {
  const auto check = [&](uint64_t, uint64_t, const History& history) {
    for (const Access* other : {&history.write, &history.atomics.last, &history.atomics.before}) {
      const bool is_scalar = other->pipe == PIPE_S || visit.now.pipe == PIPE_S;
      if (other->tick == 0 || other->block == visit.now.block || !is_scalar || has_heard(visit.party, *other)) continue;
      reporter_.report(Rule::kCacheLine, visit.now.where, other->where, [&] {
        return text("writes byte ", int64_t(visit.span.begin - visit.argument.span.begin), " of ", visit.argument.name,
                    ", in a 64-byte line that block ", other->block, " also writes (", other->where,
                    "). A scalar store writes back its whole line, so one update is lost. Give each core whole lines, "
                    "or copy out with DataCopyPad.");
      });
    }
  };
  histories_.visit(visit.span.begin / kLine * kLine, visit.span.begin, check);
  histories_.visit(visit.span.end, (visit.span.end + kLine - 1) / kLine * kLine, check);
}

}  // namespace ascendc::checker
