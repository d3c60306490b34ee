// The rules that need an op's schema: its kernels must write all of its outputs, and no input that it does not mutate.
#pragma once

#include <functional>

#include "node.h"
#include "poison.h"
#include "range_map.h"
#include "report.h"

namespace ascendc::checker {

// What the kernels of one op call have written so far. It is attached to the OpCall.
struct OpWrites {
  std::unique_ptr<RangeMap<bool>> written;  // Null until the first write, since a graph keeps a call for each op.
  std::map<size_t, Where> last_writes;      // By index among the call's tensors.
};

// These two cover the calls that enclose `op` as well. The first returns a function that words the mutation, or null.
std::function<std::string()> find_undeclared_mutation(const OpCall& op, Span written);
void note_write(OpCall& op, const Where& where, Span written);

void check_outputs(OpCall& op, Reporter& reporter);

// A replay repeats each captured call, from the call's first node to its last.
void begin_replayed_calls(const runtime::Node& node);
void end_replayed_calls(const runtime::Node& node, Reporter& reporter);

// Calls visit(offset in the span, bytes) for each part that no kernel of the op wrote and that still holds poison.
template <class Visit>
void for_each_unwritten(OpCall& op, Span span, Visit visit) {
  const auto search = [&](uint64_t begin, uint64_t end, bool is_written) {
    if (is_written) return;
    for_each_poisoned(reinterpret_cast<const void*>(begin), end - begin,
                      [&](uint64_t offset, uint64_t bytes) { visit(begin - span.begin + offset, bytes); });
  };
  const auto& written = op.attached<OpWrites>().written;
  written ? written->visit(span.begin, span.end, search) : search(span.begin, span.end, false);
}

}  // namespace ascendc::checker
