// Reports each call of a custom op to the checker, while that is on.
#include <ATen/record_function.h>

#include <deque>

#include "operands.h"

namespace ascendc::bridge {
namespace {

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
        operands.push_back(
            operand_of(parameters[index].name().c_str(), tensor, use | float_type_of(tensor.scalar_type())));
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
}  // namespace ascendc::bridge
