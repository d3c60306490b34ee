// What the launch point asks of the checker while that is on.
#pragma once

#include "graph/recording.h"

namespace ascendc::checker {

void run(runtime::Node& node);
void replay(const runtime::Recording& recording);

// For work that the caller does itself.
void check_work(const char* name, const AscendcOperand* operands, size_t operand_count);

// For work on a stream that is no part of the capture that this thread began at `capture_site`.
void report_outside_capture(const std::string& name, int64_t stream_id, const std::string& capture_site);

AscendcOwner owner_of(const AscendcOperand& operand);

}  // namespace ascendc::checker
