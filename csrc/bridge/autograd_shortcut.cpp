// A declared op's autograd kernel is written in Python, and entering it is half the cost of a small call. On the npu
// this kernel runs first, and skips the Python one when there is nothing to differentiate.
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <map>

namespace ascendc::bridge {
namespace {

bool needs_autograd(const c10::IValue& value) {
  if (value.isList()) {
    const c10::ArrayRef<c10::IValue> items = value.toListRef();
    return std::any_of(items.begin(), items.end(), &needs_autograd);
  }
  if (!value.isTensor() || !value.toTensor().defined()) return false;
  const at::Tensor& tensor = value.toTensor();
  return (tensor.requires_grad() && c10::GradMode::is_enabled()) || tensor._fw_grad(/*level=*/0).defined();
}

void skip_unneeded_autograd(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
  keys = keys & c10::after_autograd_keyset;
  if (std::any_of(stack->end() - op.schema().arguments().size(), stack->end(), &needs_autograd)) {
    return op.redispatchBoxed(keys.add(c10::DispatchKey::AutogradOther), stack);  // This key has the Python kernel.
  }
  const at::AutoDispatchBelowAutograd below_autograd;
  op.redispatchBoxed(keys, stack);
}

void set_autograd_shortcut(const std::string& name, bool is_on) {
  static auto& shortcuts = *new std::map<std::string, torch::Library>;  // At exit, the dispatcher may die first.
  shortcuts.erase(name);
  if (!is_on) return;
  torch::Library library(torch::Library::IMPL, name.substr(0, name.find(':')), c10::DispatchKey::AutogradPrivateUse1,
                         __FILE__, __LINE__);
  library.impl(name.c_str(), torch::CppFunction::makeFromBoxedFunction<&skip_unneeded_autograd>());
  shortcuts.emplace(name, std::move(library));
}

TORCH_LIBRARY_FRAGMENT(_ascendc, library) {
  library.def("set_autograd_shortcut(str name, bool is_on) -> ()", &set_autograd_shortcut);
}

}  // namespace
}  // namespace ascendc::bridge
