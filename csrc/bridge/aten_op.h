// What the bridge needs to know about one ATen op, read from its schema once.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <optional>
#include <string>

#include "common.h"

namespace ascendc::bridge {

using Arguments = c10::ArrayRef<c10::IValue>;

class AtenOp {
 public:
  explicit AtenOp(c10::OperatorHandle handle);

  // The npu device on which a call runs. Throws if its tensors are spread over several devices.
  c10::Device device_of(Arguments arguments) const;

  // Whether, on real hardware, the host would have to wait for the device to compute this call.
  bool makes_host_wait(Arguments arguments) const;

  // Whether the inputs are too small to be worth a second thread.
  bool is_tiny(Arguments arguments) const;

  Arguments arguments_on(const torch::jit::Stack& stack) const {
    return torch::jit::last(stack, schema.arguments().size());
  }

  // Null if the op takes no generator.
  c10::IValue* generator_on(torch::jit::Stack& stack) const {
    return generator_index ? &torch::jit::peek(stack, *generator_index, schema.arguments().size()) : nullptr;
  }

  const c10::OperatorHandle handle;
  const c10::FunctionSchema& schema;
  const std::string name;
  const std::optional<size_t> generator_index;
  const bool writes_arguments;

 private:
  enum class Wait { kNever, kAlways, kWithMask, kWithMaskAndValues, kWithoutOutputSize };

  Wait classify_wait() const;
  bool may_stay_on_host(size_t index, const at::Tensor& tensor) const;

  const Wait wait_;
};

bool is_written(const c10::Argument& argument);

const AtenOp& copy_op();

}  // namespace ascendc::bridge
