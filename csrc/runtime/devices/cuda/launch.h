// Launching a kernel's record on a CUDA stream, which may be capturing.
#pragma once

#include <memory>

#include "kernel.h"
#include "stream.h"

namespace ascendc::runtime::cuda {

// Returns memory that a graph which records this launch must keep, or null.
std::shared_ptr<void> launch(const KernelNode& node, const Stream& stream);

}  // namespace ascendc::runtime::cuda
