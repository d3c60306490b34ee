// A stale range is a part of a live tensor that must not be read until it has been written again.
#pragma once

#include <string>

#include "report.h"

namespace ascendc::checker {

// In the report, `reason` follows the name of the argument. A comment at `site` can silence the rule.
void mark_stale(Span span, Rule rule, const std::string& site, const std::string& reason);
void clear_stale_ranges();
bool has_stale_ranges();

// `label` names the reader, as in "argument 'x' of aten::add", and `site` gives its line. A graph's operand passes
// its generation, since it may be older than the allocation at its address. An eager one passes kAnyGeneration.
void check_stale_read(Reporter& reporter, Span span, uint64_t generation, const std::function<std::string()>& label,
                      const std::function<std::string()>& site);

// Clears a whole allocation that a capture made, because each replay uses that memory as if it were new.
void clear_stale_allocation(const void* address, uint64_t generation);
void note_eager_write(Span span);
// A replay writes the memory that it captured, whichever tensor owns it now. The capture began at `graph_site`.
void note_replayed_write(Span span, uint64_t generation, const std::string& graph_site);

}  // namespace ascendc::checker
