// Classifies an ATen op by its schema and tags, and checks the devices of a call's tensors.
#include "aten_op.h"

#include <algorithm>

#include "alias.h"
#include "threads.h"

namespace ascendc::bridge {
namespace {

std::optional<size_t> find_generator(const c10::FunctionSchema& schema) {
  const auto index = schema.argumentIndexWithName("generator");
  return index ? std::optional<size_t>(*index) : std::nullopt;
}

bool holds_tensors(const c10::Argument& result) {
  return result.type()->kind() == c10::TypeKind::TensorType || *result.type() == *c10::ListType::ofTensors();
}

bool holds_mask(const c10::IValue& indices) {
  bool found = false;
  for_each_tensor(indices, [&](const at::Tensor& index) {
    found |= index.scalar_type() == at::kBool || index.scalar_type() == at::kByte;
  });
  return found;
}

}  // namespace

bool is_written(const c10::Argument& argument) { return argument.alias_info() && argument.alias_info()->isWrite(); }

const AtenOp& copy_op() {
  static const auto& op = *new AtenOp(c10::Dispatcher::singleton().findSchemaOrThrow("aten::copy_", ""));
  return op;
}

AtenOp::AtenOp(c10::OperatorHandle handle)
    : handle(handle),
      schema(handle.schema()),
      name(c10::toString(handle.operator_name())),
      generator_index(find_generator(schema)),
      writes_arguments(std::ranges::any_of(schema.arguments(), is_written)),
      wait_(classify_wait()) {}

AtenOp::Wait AtenOp::classify_wait() const {
  if (schema.name() == "aten::index") return Wait::kWithMask;
  if (schema.name() == "aten::_index_put_impl_") return Wait::kWithMaskAndValues;
  if (schema.name() == "aten::repeat_interleave") return Wait::kWithoutOutputSize;
  const bool depends_on_values =
      handle.hasTag(at::Tag::data_dependent_output) || handle.hasTag(at::Tag::dynamic_output_shape);
  return depends_on_values || !std::ranges::all_of(schema.returns(), holds_tensors) ? Wait::kAlways : Wait::kNever;
}

bool AtenOp::makes_host_wait(Arguments arguments) const {
  switch (wait_) {
    case Wait::kWithMask:
      return holds_mask(arguments[1]);
    case Wait::kWithMaskAndValues:  // Assigning one value is a masked fill, which needs no count of the mask.
      return holds_mask(arguments[1]) && arguments[2].toTensor().numel() != 1;
    case Wait::kWithoutOutputSize:
      return arguments[1].isNone();
    default:
      return wait_ == Wait::kAlways;
  }
}

bool AtenOp::is_tiny(Arguments arguments) const {
  int64_t elements = 0;
  for (size_t index = 0; index < arguments.size() && !schema.arguments()[index].is_out(); ++index) {
    for_each_tensor(arguments[index], [&](const at::Tensor& tensor) { elements += tensor.numel(); });
  }
  return bridge::is_tiny(elements);
}

bool AtenOp::may_stay_on_host(size_t index, const at::Tensor& tensor) const {
  const c10::Argument& argument = schema.arguments()[index];
  if (!tensor.is_cpu() || is_written(argument)) return false;
  // torch's kernels take scalars, attention's random state and sequence lengths from the host.
  if (tensor.dim() == 0 || argument.name().starts_with("philox") || argument.name().ends_with("_lengths")) return true;
  return *argument.type() == *c10::ListType::ofOptionalTensors();  // The indices of x[...].
}

c10::Device AtenOp::device_of(Arguments arguments) const {
  std::optional<c10::Device> device;
  for (const c10::IValue& argument : arguments) {
    if (argument.isDevice() && argument.toDevice().is_privateuseone()) device = npu_device(argument.toDevice().index());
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

}  // namespace ascendc::bridge
