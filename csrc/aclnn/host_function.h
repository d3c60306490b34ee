// Runs an op's tiling or inference function, so that nothing it does ends the process.
#pragma once

#include <string>

#include "failure.h"

namespace ascendc::aclnn {

struct HostResult {
  std::string fault;  // A sentence about the function, or empty if it succeeded.
  std::string log;    // What it passed to aclAppLog, with a line break before each line.
};

// The thread's buffer for tiling data is zeroed, and given to the call. It lasts until the thread's next call.
HostResult run_host_function(const AscendcOpDef& op, AscendcHostFunction function, AscendcHostCall& call);

}  // namespace ascendc::aclnn
