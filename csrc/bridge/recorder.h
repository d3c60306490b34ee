// Turns an ATen call on a capturing stream into a graph node.
#pragma once

#include "aten_op.h"

namespace ascendc::bridge {

// Completes a sentence whose subject is the copy or its cause.
inline constexpr const char* kBlockingCopyInCapture =
    " needs a blocking copy between host and device, and the current capture mode does not support this operation "
    "(error code 107030). Move the data before the capture, or copy pinned memory with non_blocking=True.";

// Replaces the arguments on the stack with results, which hold no values until a replay.
void record(const AtenOp& op, c10::Device device, torch::jit::Stack& stack);

// Either tensor may be in pinned host memory.
void record_copy(c10::Device device, const at::Tensor& target, const at::Tensor& source);

}  // namespace ascendc::bridge
