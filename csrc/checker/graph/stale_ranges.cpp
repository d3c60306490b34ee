#include "stale_ranges.h"

#include <atomic>
#include <mutex>

#include "memory/allocator.h"
#include "fork_safe_mutex.h"

namespace ascendc::checker {
namespace {

struct Cause {
  Rule rule;
  std::string site, reason;
};

// A mark outlives its tensor, and then no longer matches the allocation at its address.
struct Mark {
  bool operator==(const Mark& other) const { return generation == other.generation && cause == other.cause; }

  uint64_t generation = 0;
  std::shared_ptr<const Cause> cause;
};

runtime::ForkSafeMutex mutex;
auto& marks = *new RangeMap<Mark>();
std::atomic<bool> any_marks{false};

void assign(Span span, const Mark& mark) {
  const std::lock_guard lock(mutex);
  marks.assign(span.begin, span.end, mark);
  any_marks = !marks.is_blank();
}

std::vector<AscendcAllocation> live_allocations(Span span) {
  return runtime::Allocator::instance().find_all(reinterpret_cast<const void*>(span.begin), span.end - span.begin);
}

Span shared_by(Span a, Span b) { return {std::max(a.begin, b.begin), std::min(a.end, b.end)}; }

}  // namespace

void mark(Span span, Rule rule, const std::string& site, const std::string& reason) {
  const auto cause = std::make_shared<const Cause>(Cause{rule, site, reason});
  for (const AscendcAllocation& live : live_allocations(span))
    assign(shared_by(span, span_of(live)), {live.generation, cause});
}

void forget_marks() { assign({0, ~uint64_t{0}}, {}); }

bool has_marks() { return any_marks.load(std::memory_order_relaxed); }

void check_read(Reporter& reporter, Span span, uint64_t generation, const std::function<std::string()>& subject,
                const std::function<std::string()>& site) {
  if (!has_marks()) return;
  AscendcAllocation live;
  if (!runtime::Allocator::instance().find(reinterpret_cast<const void*>(span.begin), live)) return;
  if (generation != kLiveGeneration && generation != live.generation) return;
  std::shared_ptr<const Cause> cause;
  {
    const std::lock_guard lock(mutex);
    marks.visit(span.begin, span.end, [&](uint64_t, uint64_t, const Mark& mark) {
      if (mark.generation == live.generation) cause = mark.cause;
    });
  }
  if (!cause) return;
  reporter.report(cause->rule, {site(), cause->site}, text(subject(), " ", cause->reason));
  if (info(cause->rule).severity == Severity::kWarning) assign(span_of(live), {});
}

void forget_marks_on(const void* address, uint64_t generation) {
  AscendcAllocation live;
  if (!has_marks() || !runtime::Allocator::instance().find(address, live) || live.generation != generation) return;
  assign(span_of(live), {});
}

void note_eager_write(Span span) {
  if (has_marks()) assign(span, {});
}

void note_replayed_write(Span span, uint64_t generation, const std::string& graph_site) {
  for (const AscendcAllocation& live : live_allocations(span)) {
    if (live.generation == generation) {
      note_eager_write(shared_by(span, span_of(live)));
      continue;
    }
    mark(shared_by(span, span_of(live)), Rule::kStaleRead, graph_site,
         text("is stale: a replay of the graph captured at ", or_unknown(graph_site),
              " has overwritten it, since they share a memory pool. Clone it before that replay, or give the graphs "
              "pools of their own."));
  }
}

}  // namespace ascendc::checker
