// Describes tensors to the checker as operands, and reports each call of a custom op while the checker is on.
#include "checking.h"

#include <ATen/EmptyTensor.h>
#include <ATen/record_function.h>

#include <deque>

#include "alias.h"

namespace ascendc::bridge {
namespace {

// Tracing and functorch transforms pass wrapper tensors, which have no memory of their own.
bool has_memory(const at::Tensor& tensor) {
  constexpr c10::DispatchKeySet kWrapperKeys({c10::DispatchKey::Python, c10::DispatchKey::Functionalize,
                                              c10::DispatchKey::FuncTorchBatched,
                                              c10::DispatchKey::FuncTorchGradWrapper});
  return is_npu(tensor) && !tensor.key_set().has_any(kWrapperKeys) && tensor.has_storage() &&
         !tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides() && tensor.numel() > 0 &&
         tensor.storage().device().is_privateuseone() && tensor.storage().nbytes() > 0;
}

int float_type_of(const at::Tensor& tensor) {
  const at::ScalarType type = tensor.scalar_type();
  return type == at::kHalf       ? ASCENDC_HOLDS_FLOAT16
         : type == at::kBFloat16 ? ASCENDC_HOLDS_BFLOAT16
         : type == at::kFloat    ? ASCENDC_HOLDS_FLOAT32
         : type == at::kDouble   ? ASCENDC_HOLDS_FLOAT64
                                 : 0;
}

struct OpScope final : at::ObserverContext {};

std::unique_ptr<at::ObserverContext> begin_op(const at::RecordFunction& call) {
  if (std::string_view(call.name()).starts_with("aten::")) return nullptr;
  const auto name = call.operator_name();
  const auto op = name ? c10::Dispatcher::singleton().findSchema(*name) : std::nullopt;
  if (!op) return nullptr;
  const auto& parameters = op->schema().arguments();
  std::vector<AscendcOperand> operands;
  for (size_t index = 0; index < std::min(parameters.size(), call.inputs().size()); ++index) {
    const int use = is_written(parameters[index]) ? ASCENDC_USE_WRITE : ASCENDC_USE_READ;
    for_each_tensor(call.inputs()[index], [&](const at::Tensor& tensor) {
      if (has_memory(tensor))
        operands.push_back(operand_of(parameters[index].name().c_str(), tensor, use | float_type_of(tensor)));
    });
  }
  ascendc_op_begin(call.name(), /*is_declared=*/0, operands.data(), operands.size());
  return std::make_unique<OpScope>();
}

void end_op(const at::RecordFunction& call, at::ObserverContext* scope) {
  if (scope == nullptr) return;
  std::deque<std::string> names;
  std::vector<AscendcOperand> operands;
  for (const c10::IValue& output : call.outputs()) {
    const char* name = names.emplace_back("output " + std::to_string(names.size())).c_str();
    for_each_tensor(output, [&](const at::Tensor& tensor) {
      if (has_memory(tensor) && tensor.is_non_overlapping_and_dense())
        operands.push_back(operand_of(name, tensor, ASCENDC_USE_WRITE));
    });
  }
  ascendc_op_set_outputs(operands.data(), operands.size());
  ascendc_op_end(/*has_succeeded=*/1);  // An op that threw has no outputs to check.
}

// A RecordFunction callback sees every dispatched op, however it was registered, and costs nothing once removed.
void set_op_callbacks(int is_on) {
  static std::optional<at::CallbackHandle> handle;
  if (handle) at::removeCallback(*std::exchange(handle, std::nullopt));
  if (!is_on) return;
  handle = at::addGlobalCallback(at::RecordFunctionCallback(&begin_op, &end_op)
                                     .scopes({at::RecordScope::FUNCTION})
                                     .needsInputs(true)
                                     .needsOutputs(true));
}

[[maybe_unused]] const bool listens_to_checker = (ascendc_listen_to_checker(&set_op_callbacks), true);

}  // namespace

AscendcOperand operand_of(const char* name, const at::Tensor& tensor, int use) {
  const size_t bytes = at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.element_size());
  return {name, tensor.const_data_ptr(), bytes, 0, ASCENDC_NOT_COPIED, use};
}

int use_of(const AtenOp& op, const c10::Argument& argument) {
  if (!is_written(argument)) return ASCENDC_USE_READ;
  const std::string& name = op.schema.name();
  const bool overwrites = argument.is_out() || op.generator_index || name == "aten::copy_" || name == "aten::fill_" ||
                          name.ends_with("zero_") || name == "aten::resize_";
  return ASCENDC_USE_WRITE | (overwrites ? 0 : ASCENDC_USE_READ);
}

std::vector<AscendcOperand> operands_of(const AtenOp& op, Arguments arguments) {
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

void check_call(AscendcStream* stream, const AtenOp& op, Arguments arguments) {
  const std::vector<AscendcOperand> operands = operands_of(op, arguments);
  check(ascendc_check_work(stream, op.name.c_str(), operands.data(), operands.size()));
}

}  // namespace ascendc::bridge
