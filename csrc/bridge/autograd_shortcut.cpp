// A declared op's autograd kernel is written in Python. Entering it only to find nothing to differentiate would be half
// the cost of a small call, so on the npu this one comes first.
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <map>

namespace ascendc::bridge {
namespace {

bool concerns_autograd(const c10::IValue& value) {
  if (value.isList()) {
    const c10::ArrayRef<c10::IValue> items = value.toListRef();
    return std::any_of(items.begin(), items.end(), &concerns_autograd);
  }
  if (!value.isTensor() || !value.toTensor().defined()) return false;
  const at::Tensor& tensor = value.toTensor();
  return (tensor.requires_grad() && c10::GradMode::is_enabled()) || tensor._fw_grad(/*level=*/0).defined();
}

void skip_idle_autograd(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
  keys = keys & c10::after_autograd_keyset;
  if (std::any_of(stack->end() - op.schema().arguments().size(), stack->end(), &concerns_autograd)) {
    return op.redispatchBoxed(keys.add(c10::DispatchKey::AutogradOther), stack);  // Python's kernel is there too.
  }
  const at::AutoDispatchBelowAutograd below_autograd;
  op.redispatchBoxed(keys, stack);
}

void set_autograd_shortcut(const std::string& name, bool is_on) {
  static auto& shortcuts = *new std::map<std::string, torch::Library>;  // The dispatcher may go first at exit.
  shortcuts.erase(name);
  if (!is_on) return;
  torch::Library library(torch::Library::IMPL, name.substr(0, name.find(':')), c10::DispatchKey::AutogradPrivateUse1,
                         __FILE__, __LINE__);
  library.impl(name.c_str(), torch::CppFunction::makeFromBoxedFunction<&skip_idle_autograd>());
  shortcuts.emplace(name, std::move(library));
}

TORCH_LIBRARY_FRAGMENT(_ascendc, library) {
  library.def("set_autograd_shortcut(str name, bool is_on) -> ()", &set_autograd_shortcut);
}

}  // namespace
}  // namespace ascendc::bridge
