// The npu's allocator, generators and attention on the cuda engine. Each passes through to torch's own for CUDA.
#pragma once

#include <ATen/core/Generator.h>
#include <c10/core/CachingDeviceAllocator.h>

#include "aten_op.h"

namespace ascendc::bridge::over_cuda {

c10::DeviceAllocator* allocator();

at::Generator new_generator(c10::Device device);
const at::Generator& default_generator(c10::Device device);
at::Generator unwrapped(const at::Generator& generator, c10::Device device);

int64_t choose_attention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                         const std::optional<at::Tensor>& mask);

void check_can_be_captured(const AtenOp& op, Arguments arguments);

// Call it while handling what the op's kernel threw in a capture. CUDA's own words name neither the op nor a remedy.
[[noreturn]] void explain_failed_capture(const AtenOp& op, const c10::Error& error);

// CUDA's capture has the call itself. This tells the runtime's, which explains the graph and checks its joins.
void note_in_capture(AscendcStream* stream, const AtenOp& op, std::vector<AscendcOperand> operands, Arguments results);

}  // namespace ascendc::bridge::over_cuda
