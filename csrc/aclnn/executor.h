// One call of an op, between the two steps of the aclnn API.
#pragma once

#include <memory>

#include "op.h"

struct aclOpExecutor {
  virtual ~aclOpExecutor() = default;

  // Runs the op, or records it if the stream is capturing.
  virtual void launch(AscendcStream* stream) = 0;

  const AscendcOp* op = nullptr;
  uint64_t workspace_bytes = 0;
};

namespace ascendc::aclnn {

// Checks the arguments and copies them. For a custom op it also runs the tiling function, and builds the kernel.
std::unique_ptr<aclOpExecutor> prepare(Op& op, const AscendcValue* arguments, size_t count);

}  // namespace ascendc::aclnn
