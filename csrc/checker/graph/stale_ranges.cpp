#include "stale_ranges.h"

#include <atomic>
#include <mutex>

#include "fork_safe_mutex.h"
#include "memory/allocator.h"
#include "range_map.h"

namespace ascendc::checker {
namespace {

struct Cause {
  Rule rule;
  std::string site, reason;
};

// A range may outlive its tensor. Its generation then differs from that of the allocation at its address.
struct Staleness {
  bool operator==(const Staleness& other) const { return generation == other.generation && cause == other.cause; }

  uint64_t generation = 0;
  std::shared_ptr<const Cause> cause;
};

runtime::ForkSafeMutex mutex;
auto& stale_ranges = *new RangeMap<Staleness>();
std::atomic<bool> any_stale{false};

void assign(Span span, const Staleness& staleness) {
  const std::lock_guard lock(mutex);
  stale_ranges.assign(span.begin, span.end, staleness);
  any_stale = !stale_ranges.is_blank();
}

std::vector<AscendcAllocation> live_allocations(Span span) {
  return runtime::Allocator::instance().find_all(reinterpret_cast<const void*>(span.begin), span.end - span.begin);
}

Span intersection(Span a, Span b) { return {std::max(a.begin, b.begin), std::min(a.end, b.end)}; }

}  // namespace

void mark_stale(Span span, Rule rule, const std::string& site, const std::string& reason) {
  const auto cause = std::make_shared<const Cause>(Cause{rule, site, reason});
  for (const AscendcAllocation& live : live_allocations(span))
    assign(intersection(span, span_of(live)), {live.generation, cause});
}

void clear_stale_ranges() { assign({0, ~uint64_t{0}}, {}); }

bool has_stale_ranges() { return any_stale.load(std::memory_order_relaxed); }

void check_stale_read(Reporter& reporter, Span span, uint64_t generation, const std::function<std::string()>& label,
                      const std::function<std::string()>& site) {
  if (!has_stale_ranges()) return;
  const auto live = runtime::Allocator::instance().find(reinterpret_cast<const void*>(span.begin), generation);
  if (!live) return;
  std::shared_ptr<const Cause> cause;
  {
    const std::lock_guard lock(mutex);
    stale_ranges.visit(span.begin, span.end, [&](uint64_t, uint64_t, const Staleness& staleness) {
      if (staleness.generation == live->generation) cause = staleness.cause;
    });
  }
  if (!cause) return;
  reporter.report(cause->rule, {site(), cause->site}, text(label(), " ", cause->reason));
  if (info(cause->rule).severity == Severity::kWarning) assign(span_of(*live), {});
}

void clear_stale_allocation(const void* address, uint64_t generation) {
  if (!has_stale_ranges()) return;
  if (const auto live = runtime::Allocator::instance().find(address, generation)) assign(span_of(*live), {});
}

void note_eager_write(Span span) {
  if (has_stale_ranges()) assign(span, {});
}

void note_replayed_write(Span span, uint64_t generation, const std::string& graph_site) {
  for (const AscendcAllocation& live : live_allocations(span)) {
    if (live.generation == generation) {
      note_eager_write(intersection(span, span_of(live)));
      continue;
    }
    mark_stale(
        intersection(span, span_of(live)), Rule::kStaleRead, graph_site,
        text("is stale: a replay of the graph captured at ", or_unknown(graph_site),
             " has overwritten it, since they share a memory pool. Clone it before that replay, or give the graphs "
             "pools of their own."));
  }
}

}  // namespace ascendc::checker
