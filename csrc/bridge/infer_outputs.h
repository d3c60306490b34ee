// Finds out what an ATen call would return, without reading or writing its tensors.
#pragma once

#include <vector>

#include "aten_op.h"

namespace ascendc::bridge {

struct Forecast {
  // As the kernel left them, but with meaningless values and not on the npu.
  torch::jit::Stack arguments, results;
  // Positions of the tensor arguments that the kernel resized, restrided or moved.
  std::vector<size_t> reshaped;
};

// Runs the CPU kernel on zeros, since Meta kernels are missing for some ops and disagree with the CPU about shapes or
// strides for others. Meta is the fallback for a kernel that rejects zeros.
Forecast probe(const AtenOp& op, Arguments arguments);

}  // namespace ascendc::bridge
