// The parts of the npu's ATen kernels that other files call.
#pragma once

#include <torch/library.h>

#include "aten_op.h"

namespace ascendc::bridge {

// These pass a call to the backing device, whether or not the stream is capturing.
void run_on_backing(const AtenOp& op, c10::Device device, torch::jit::Stack& stack);
void copy_on_backing(c10::Device device, const at::Tensor& target, const at::Tensor& source, bool non_blocking);

// Keeps the contents. They are copied through the launch point, so that a capture records the copy.
void resize_storage(const c10::Storage& storage, size_t bytes);

// These register the ops that cannot simply run the backing device's kernel on aliases.
void register_storage_ops(torch::Library& library);
void register_composite_ops(torch::Library& library);

}  // namespace ascendc::bridge
