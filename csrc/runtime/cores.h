// Runs a kernel's blocks on the host's threads.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ascendc/runtime.h"

namespace ascendc::runtime {

struct BlockFault {
  uint32_t block;
  std::string description;
};

// Returns the fault of the lowest block that had one, whatever the number of threads.
std::optional<BlockFault> run_blocks(AscendcEntry entry, const void* arguments, uint32_t blocks,
                                     const std::vector<AscendcOperand>& operands);

void set_thread_count_source(int (*source)());

}  // namespace ascendc::runtime
