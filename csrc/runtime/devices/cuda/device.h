// An NVIDIA GPU as a Device. Each of the runtime's streams, events and segments has a CUDA one behind it.
#pragma once

#include "ascendc/cuda_abi.h"
#include "devices/device.h"
#include "driver.h"

namespace ascendc::runtime::cuda {

inline std::atomic<AscendcCudaCompiler> compiler{nullptr};

Handle stream_of(const Stream& stream);
// For the engine's own work, which must not wait for the program's or join its capture. The context must be current.
Handle private_stream(int device);

// Where kernels describe a fault, and the function that turns one into an exception.
AscendcCudaFault* fault_record();
void raise_any_fault();

// Enqueues a kernel on a stream, which may be capturing. Returns memory that the launch's graph must keep, or null.
std::shared_ptr<void> launch_kernel(const KernelNode& node, const Stream& stream);

}  // namespace ascendc::runtime::cuda
