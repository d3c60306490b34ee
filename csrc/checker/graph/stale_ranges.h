// Bytes of live tensors that must not be read until they are written again, and why.
#pragma once

#include <string>

#include "op_call.h"

namespace ascendc::checker {

// An operand of an eager call belongs to whichever allocation is live at its address. One in a graph may be older.
inline constexpr uint64_t kLiveGeneration = ~uint64_t{0};

// `reason` completes "<argument> ". A comment at `site` can silence the rule.
void mark(Span span, Rule rule, const std::string& site, const std::string& reason);
void forget_marks();
bool has_marks();

// `subject` is as in "argument 'x' of aten::add". `site` gives the reader's line.
void check_read(Reporter& reporter, Span span, uint64_t generation, const std::function<std::string()>& subject,
                const std::function<std::string()>& site);

// For memory that a capture allocated, which each replay uses as if it were new.
void forget_marks_on(const void* address, uint64_t generation);
void note_eager_write(Span span);
// A replay writes the memory that it captured, whoever has it now. `graph_site` says where it was captured.
void note_replayed_write(Span span, uint64_t generation, const std::string& graph_site);

}  // namespace ascendc::checker
