// Finds out what an ATen call would return by a dry run, which neither reads nor writes the call's tensors.
#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/empty_strided.h>

#include "alias.h"

namespace ascendc::bridge::cpu {

struct InferredOutputs {
  torch::jit::Stack arguments, results;  // As the kernel left them, but with meaningless values and not on the npu.
  std::vector<size_t> reshaped;          // Positions of the arguments that the kernel resized, restrided or moved.
};

inline auto placement_of(const at::Tensor& tensor) {
  return std::tuple(tensor.sizes().vec(), tensor.strides().vec(), tensor.storage().data());
}

// Runs the kernel for devices of `type`, on what `substitute` returns for each npu tensor.
inline InferredOutputs dry_run(const AtenOp& op, Arguments arguments, c10::DeviceType type, auto substitute) {
  InferredOutputs inferred{arguments.vec(), {}, {}};
  std::vector<std::pair<size_t, decltype(placement_of({}))>> before;
  for (size_t index = 0; index < arguments.size(); ++index) {
    c10::IValue& argument = inferred.arguments[index];
    replace_tensors(argument, [&](at::Tensor tensor) { return is_npu(tensor) ? substitute(tensor) : tensor; });
    if (argument.isDevice()) argument = c10::Device(type);
    if (index == op.generator_index) argument = type == c10::kCPU ? at::detail::createCPUGenerator() : c10::IValue();
    if (argument.isTensor() && is_written(op.schema.arguments()[index])) {
      before.emplace_back(index, placement_of(argument.toTensor()));
    }
  }
  inferred.results = inferred.arguments;
  op.handle.redispatchBoxed(c10::DispatchKeySet(c10::computeDispatchKey({}, {}, type)), &inferred.results);
  for (const auto& [index, placement] : before) {
    if (placement_of(inferred.arguments[index].toTensor()) != placement) inferred.reshaped.push_back(index);
  }
  return inferred;
}

inline at::Tensor on_meta(const at::Tensor& tensor) {
  return at::empty_strided(tensor.sizes(), tensor.strides(), tensor.options().device(c10::kMeta));
}

// Runs the CPU kernel on zeros, since Meta kernels are missing for some ops and disagree with the CPU about shapes or
// strides for others. Meta is the fallback for a kernel that rejects zeros.
inline InferredOutputs infer_outputs(const AtenOp& op, Arguments arguments) {
  const BelowDispatch below_dispatch;
  try {
    Aliases scratch(Aliases::Kind::kScratch);
    return dry_run(op, arguments, c10::kCPU, [&](const at::Tensor& tensor) { return scratch.alias_of(tensor); });
  } catch (const std::exception&) {
    try {
      return dry_run(op, arguments, c10::kMeta, on_meta);
    } catch (const std::exception&) {
      // The call is wrong whatever its values. Rethrow the CPU kernel's error, which an eager call would raise too.
    }
    throw;
  }
}

}  // namespace ascendc::bridge::cpu
