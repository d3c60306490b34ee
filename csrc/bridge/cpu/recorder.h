// Turns an ATen call on a capturing stream into a graph node, for the CPU backing.
#pragma once

#include "aten_op.h"

namespace ascendc::bridge::cpu {

// Replaces the arguments on the stack with results, which hold no values until a replay.
void record(const AtenOp& op, c10::Device device, torch::jit::Stack& stack);

// Either tensor may be in pinned host memory.
void record_copy(c10::Device device, const at::Tensor& target, const at::Tensor& source);

}  // namespace ascendc::bridge::cpu
