// Runs a kernel's blocks on the host's threads.
#pragma once

#include <optional>
#include <vector>

#include "ascendc/runtime.h"
#include "code.h"
#include "launch_sync.h"

namespace ascendc::checker {
class OpCall;
}

namespace ascendc::runtime {

// Returns the fault of the lowest block that had one, whatever the number of threads. `op` may be null.
std::optional<BlockFault> run_blocks(AscendcEntry entry, CodeRange code, const void* arguments, uint32_t blocks,
                                     const std::vector<AscendcOperand>& operands, const checker::OpCall* op,
                                     bool may_use_threads);

void set_thread_count_source(int (*source)());

}  // namespace ascendc::runtime
