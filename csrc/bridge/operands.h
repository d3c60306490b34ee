// Describes the memory that an ATen call uses, for graphs and the checker.
#pragma once

#include <ATen/EmptyTensor.h>

#include "backing.h"

namespace ascendc::bridge {

// Tracing and functorch transforms pass wrapper tensors, which have no memory of their own.
inline bool has_memory(const at::Tensor& tensor) {
  constexpr c10::DispatchKeySet kWrapperKeys({c10::DispatchKey::Python, c10::DispatchKey::Functionalize,
                                              c10::DispatchKey::FuncTorchBatched,
                                              c10::DispatchKey::FuncTorchGradWrapper});
  return is_npu(tensor) && !tensor.key_set().has_any(kWrapperKeys) && tensor.has_storage() &&
         !tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides() && tensor.numel() > 0 &&
         tensor.storage().device().is_privateuseone() && tensor.storage().nbytes() > 0;
}

inline int float_type_of(at::ScalarType type) {
  return type == at::kHalf       ? ASCENDC_HOLDS_FLOAT16
         : type == at::kBFloat16 ? ASCENDC_HOLDS_BFLOAT16
         : type == at::kFloat    ? ASCENDC_HOLDS_FLOAT32
         : type == at::kDouble   ? ASCENDC_HOLDS_FLOAT64
                                 : 0;
}

// The tensor must have elements.
inline AscendcOperand operand_of(const char* name, const at::Tensor& tensor, int use) {
  const size_t bytes = at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.element_size());
  return {name, tensor.const_data_ptr(), bytes, 0, ASCENDC_NOT_COPIED, use};
}

// Returns the ASCENDC_USE_* bits for one of the op's arguments.
inline int use_of(const AtenOp& op, const c10::Argument& argument) {
  if (!is_written(argument)) return ASCENDC_USE_READ;
  const std::string& name = op.schema.name();
  const bool overwrites = argument.is_out() || op.generator_index || name == "aten::copy_" || name == "aten::fill_" ||
                          name.ends_with("zero_") || name == "aten::resize_";
  return ASCENDC_USE_WRITE | (overwrites ? 0 : ASCENDC_USE_READ);
}

inline std::vector<AscendcOperand> operands_of(const AtenOp& op, Arguments arguments) {
  std::vector<AscendcOperand> operands;
  for (size_t index = 0; index < arguments.size(); ++index) {
    const c10::Argument& parameter = op.schema.arguments()[index];
    for_each_tensor(arguments[index], [&](const at::Tensor& tensor) {
      // Skip weak references. They do not own the allocation at their address, so its state does not describe them.
      if (!has_memory(tensor) || !backing().owns_device_memory(tensor.storage())) return;
      operands.push_back(operand_of(parameter.name().c_str(), tensor, use_of(op, parameter)));
    });
  }
  return operands;
}

// Reports a call that is about to run eagerly.
inline void check_call(AscendcStream* stream, const AtenOp& op, Arguments arguments) {
  const std::vector<AscendcOperand> operands = operands_of(op, arguments);
  check(ascendc_check_work(stream, op.name.c_str(), operands.data(), operands.size()));
}

}  // namespace ascendc::bridge
