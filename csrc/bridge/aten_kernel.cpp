// The npu kernel of every ATen op that the backing device has a kernel for.
#include "alias.h"
#include "composite_ops.h"
#include "operands.h"
#include "sort_order.h"
#include "storage_ops.h"

namespace ascendc::bridge {
namespace {

// Calls the op with each tensor of the `narrow` dtype converted to a wider dtype, and converts the results back.
void call_widened(const AtenOp& op, c10::ScalarType narrow, torch::jit::Stack& stack) {
  const BelowDispatch below_dispatch;
  const c10::ScalarType wide = c10::isFloatingType(narrow) ? at::kFloat : at::kDouble;
  const size_t base = stack.size() - op.schema.arguments().size();
  std::vector<std::pair<at::Tensor, at::Tensor>> written;  // Each original, then its wide copy.
  for (size_t index = base; index < stack.size(); ++index) {
    replace_tensors(stack[index], [&](at::Tensor tensor) {
      const bool is_mutated = is_written(op.schema.arguments()[index - base]);
      at::Tensor passed = tensor.scalar_type() == narrow ? tensor.to(wide) : tensor;
      if (is_mutated) written.emplace_back(tensor, passed);
      return passed;
    });
  }
  op.handle.callBoxed(stack);
  for (size_t index = base; index < stack.size(); ++index) {
    replace_tensors(stack[index], [&](at::Tensor result) {
      for (const auto& [original, passed] : written) {
        if (result.is_same(passed)) return original.resize_(passed.sizes()).copy_(passed);
      }
      return result.scalar_type() == wide ? result.to(narrow) : result;
    });
  }
}

// For sort.stable, whose arguments are self, stable, dim and descending.
void call_sort(const AtenOp& op, torch::jit::Stack& stack) {
  const BelowDispatch below_dispatch;
  const std::vector<c10::IValue> given = torch::jit::pop(stack, op.schema.arguments().size());
  const auto [values, indices] = sort_floats(given[0].toTensor(), given[2].toInt(), given[3].toBool());
  torch::jit::push(stack, values, indices);
}

// A card draws normal and uniform numbers for integer tensors too. Neither backing does.
c10::ArrayRef<c10::ScalarType> missing_dtypes(const AtenOp& op) {
  static constexpr c10::ScalarType kIntegers[] = {at::kBool, at::kByte, at::kChar, at::kShort, at::kInt, at::kLong};
  if (op.name == "aten::normal_" || op.name == "aten::uniform_") return kIntegers;
  return backing().missing_dtypes(op);
}

// A card selects by a mask of uint8 too, which torch's own kernels refuse.
void convert_byte_mask(c10::IValue& mask) {
  if (mask.toTensor().scalar_type() == at::kByte) mask = mask.toTensor().to(at::kBool);
}

class AtenKernel final : public c10::OperatorKernel {
 public:
  explicit AtenKernel(c10::OperatorHandle handle) : op_(handle), dtypes_to_widen_(missing_dtypes(op_)) {}

  void operator()(const c10::OperatorHandle&, c10::DispatchKeySet, torch::jit::Stack* stack) {
    if (takes_byte_mask_) convert_byte_mask(*(stack->end() - op_.schema.arguments().size() + 1));
    const Arguments arguments = op_.arguments_on(*stack);
    const c10::Device device = op_.device_of(arguments);
    for (const c10::ScalarType dtype : dtypes_to_widen_) {
      if (arguments[0].toTensor().scalar_type() == dtype) return call_widened(op_, dtype, *stack);
    }
    if (is_sort_ && arguments[0].toTensor().scalar_type() == at::kFloat) return call_sort(op_, *stack);
    AscendcStream* stream = current_stream(device);
    if (op_.makes_host_wait(arguments)) check(ascendc_synchronize_stream(stream, describe_wait().c_str()));
    if (is_capturing(stream)) return backing().capture(op_, device, *stack);
    if (ascendc_wants_to_check_work()) check_call(stream, op_, arguments);
    run_on_backing(op_, device, *stack);
  }

 private:
  std::string describe_wait() const {
    if (op_.schema.name() == "aten::_local_scalar_dense") return "Reading a tensor's value, as .item() and `if` do,";
    if (op_.schema.name().find("index") != std::string::npos) return "Indexing with a boolean mask (see torch.where)";
    return op_.name + ", whose result or shape depends on values,";
  }

  const AtenOp op_;
  const c10::ArrayRef<c10::ScalarType> dtypes_to_widen_;
  const bool takes_byte_mask_ = op_.schema.name() == "aten::masked_select";
  const bool is_sort_ = op_.schema.name() == "aten::sort" && op_.schema.overload_name() == "stable";
};

bool needs_aliasing(const c10::OperatorHandle& op) {
  const std::string& name = op.operator_name().name;
  if (!name.starts_with("aten::") || !op.hasSchema()) return false;
  if (op.hasKernelForDispatchKey(c10::DispatchKey::PrivateUse1)) return false;
  // These composites choose a kernel by device, and for the npu would choose convolution_overrideable, which it lacks.
  if (name == "aten::convolution" || name == "aten::_convolution" || name == "aten::convolution_backward") {
    return op.operator_name().overload_name.empty();
  }
  // This composite bypasses the dispatcher, and looks for a device-specific kernel that the npu lacks.
  if (name == "aten::kaiser_window") return !op.operator_name().overload_name.ends_with("out");
  return op.hasKernelForDispatchKey(backing().dispatch_key) &&
         !op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd);
}

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) { register_composite_ops(library); }

// Each op is registered by itself. A backend fallback would lose to composite kernels, which round differently, and
// would run a custom op's CPU kernel when the op has no npu kernel.
TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  register_storage_ops(library);
  register_composite_ops(library);
  backing().register_ops(library);
  // Returning true would make nn.TransformerEncoder convert its input to a nested tensor.
  library.impl("_nested_tensor_from_mask_left_aligned", [](const at::Tensor&, const at::Tensor&) { return false; });
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto op = dispatcher.findOp(name);
    if (!op || !needs_aliasing(*op)) continue;
    library.impl(c10::toString(name).c_str(),
                 torch::CppFunction::makeFromBoxedFunctor(std::make_unique<AtenKernel>(*op)));
  }
}

}  // namespace
}  // namespace ascendc::bridge

namespace at::native {

// Without this, attention takes the slow math path instead of a fused kernel.
REGISTER_PRIVATEUSE1_DISPATCH(_fused_sdp_choice_stub, ascendc::bridge::backing().choose_attention)

}  // namespace at::native
