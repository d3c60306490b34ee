// What the bridge needs to know about an ATen op and the tensors in its arguments.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <algorithm>

#include "common.h"
#include "threads.h"

namespace ascendc::bridge {

using Arguments = c10::ArrayRef<c10::IValue>;

// Calls `visit` on each defined tensor in an argument or result.
template <class Visit>
void for_each_tensor(const c10::IValue& value, Visit&& visit) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) visit(value.toTensor());
  } else if (value.isTensorList() || value.isOptionalTensorList()) {
    for (const c10::IValue& item : value.toListRef()) for_each_tensor(item, visit);
  }
}

// Replaces each defined tensor in an argument or result. A list may be the caller's own, so it is copied first.
template <class Replace>
void replace_tensors(c10::IValue& value, Replace&& replace) {
  if (value.isTensor()) {
    at::Tensor& tensor = value.toTensor();
    if (tensor.defined()) tensor = replace(std::move(tensor));
  } else if (value.isTensorList() || value.isOptionalTensorList()) {
    c10::impl::GenericList list = std::move(value).toList();
    if (list.use_count() > 1) list = list.copy();
    for (size_t index = 0; index < list.size(); ++index) {
      c10::IValue item = list.extract(index);
      replace_tensors(item, replace);
      list.set(index, std::move(item));
    }
    value = std::move(list);
  }
}

inline bool is_written(const c10::Argument& argument) {
  return argument.alias_info() && argument.alias_info()->isWrite();
}

inline bool holds_tensors(const c10::Argument& result) {
  return result.type()->kind() == c10::TypeKind::TensorType || *result.type() == *c10::ListType::ofTensors();
}

inline bool holds_mask(const c10::IValue& indices) {
  bool found = false;
  for_each_tensor(indices, [&](const at::Tensor& index) {
    found |= index.scalar_type() == at::kBool || index.scalar_type() == at::kByte;
  });
  return found;
}

using WaitTest = bool (*)(Arguments arguments);

inline WaitTest wait_test_for(const c10::OperatorHandle& op) {
  const std::string& name = op.schema().name();
  if (name == "aten::index") return [](Arguments arguments) { return holds_mask(arguments[1]); };
  if (name == "aten::_index_put_impl_") {  // Assigning one value is a masked fill, which needs no count of the mask.
    return [](Arguments arguments) { return holds_mask(arguments[1]) && arguments[2].toTensor().numel() != 1; };
  }
  if (name == "aten::repeat_interleave") {
    return [](Arguments arguments) { return arguments[1].isNone(); };  // This is `output_size`.
  }
  const bool depends_on_values = op.hasTag(at::Tag::data_dependent_output) || op.hasTag(at::Tag::dynamic_output_shape);
  if (depends_on_values || !std::ranges::all_of(op.schema().returns(), holds_tensors)) {
    return [](Arguments) { return true; };
  }
  return [](Arguments) { return false; };
}

// One op, whose schema and tags are read once.
class AtenOp {
 public:
  explicit AtenOp(c10::OperatorHandle handle) : handle(handle) {}

  // The npu device on which a call runs. Throws if its tensors are spread over several devices.
  c10::Device device_of(Arguments arguments) const {
    std::optional<c10::Device> device;
    for (const c10::IValue& argument : arguments) {
      if (argument.isDevice() && argument.toDevice().is_privateuseone())
        device = npu_device(argument.toDevice().index());
      for_each_tensor(argument, [&](const at::Tensor& tensor) {
        if (is_npu(tensor)) device = tensor.device();
      });
      if (device) break;
    }
    if (!device) device = npu_device(-1);

    for (size_t index = 0; index < arguments.size(); ++index) {
      for_each_tensor(arguments[index], [&](const at::Tensor& tensor) {
        TORCH_CHECK(tensor.device() == *device || may_stay_on_host(index, tensor),
                    "Expected all tensors to be on the same device, but found at least two devices, ", *device, " and ",
                    tensor.device(), "! Argument '", schema.arguments()[index].name(), "' of ", name, " is on ",
                    tensor.device(), "; move it with .to(\"", *device, "\").");
      });
    }
    return *device;
  }

  // Whether the inputs are too small to be worth a second thread.
  bool is_tiny(Arguments arguments) const {
    int64_t elements = 0;
    for (size_t index = 0; index < arguments.size() && !schema.arguments()[index].is_out(); ++index) {
      for_each_tensor(arguments[index], [&](const at::Tensor& tensor) { elements += tensor.numel(); });
    }
    return bridge::is_tiny(elements);
  }

  Arguments arguments_on(const torch::jit::Stack& stack) const {
    return torch::jit::last(stack, schema.arguments().size());
  }

  // Null if the op takes no generator.
  c10::IValue* generator_on(torch::jit::Stack& stack) const {
    return generator_index ? &torch::jit::peek(stack, *generator_index, schema.arguments().size()) : nullptr;
  }

  const c10::OperatorHandle handle;
  const c10::FunctionSchema& schema = handle.schema();
  const std::string name = c10::toString(handle.operator_name());
  const std::optional<size_t> generator_index = schema.argumentIndexWithName("generator");
  const bool writes_arguments = std::ranges::any_of(schema.arguments(), is_written);
  // Whether, on real hardware, the host would have to wait for the device to compute a call.
  const WaitTest makes_host_wait = wait_test_for(handle);

 private:
  bool may_stay_on_host(size_t index, const at::Tensor& tensor) const {
    const c10::Argument& argument = schema.arguments()[index];
    if (!tensor.is_cpu() || is_written(argument)) return false;
    // torch's kernels take scalars, attention's random state and sequence lengths from the host.
    if (tensor.dim() == 0 || argument.name().starts_with("philox") || argument.name().ends_with("_lengths"))
      return true;
    return *argument.type() == *c10::ListType::ofOptionalTensors();  // The indices of x[...].
  }
};

inline const AtenOp& copy_op() {
  static const auto& op = *new AtenOp(c10::Dispatcher::singleton().findSchemaOrThrow("aten::copy_", ""));
  return op;
}

}  // namespace ascendc::bridge
