// Works around two traits of autograd: the cost of a Python kernel, and how it manages its device threads.
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/ones.h>
#include <c10/core/InferenceMode.h>
#include <c10/core/StreamGuard.h>
#include <torch/csrc/autograd/engine.h>
#include <torch/library.h>

#include <algorithm>
#include <map>

#include "common.h"

namespace ascendc::bridge {
namespace {

bool needs_autograd(const c10::IValue& value) {
  if (value.isList()) return std::ranges::any_of(value.toListRef(), &needs_autograd);
  if (!value.isTensor() || !value.toTensor().defined()) return false;
  const at::Tensor& tensor = value.toTensor();
  return (tensor.requires_grad() && c10::GradMode::is_enabled()) || tensor._fw_grad(/*level=*/0).defined();
}

// A declared op's autograd kernel is written in Python, and entering it is half the cost of a small call. On the npu
// this kernel runs first, and skips the Python one when there is nothing to differentiate.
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

// torch starts the threads at the first backward pass, adds none for a device registered later, and never stops them.
struct AutogradEngine : torch::autograd::Engine {
  static bool has_started() { return Engine::get_default_engine().*(&AutogradEngine::thread_pool_shared_) != nullptr; }

  static bool missed_the_device() {
    const size_t threads = (Engine::get_default_engine().*(&AutogradEngine::device_ready_queues_)).size();
    return has_started() && threads < static_cast<size_t>(ascendc_device_count());
  }
};

// After backward() returns, a thread may still be releasing that pass's Python objects, and aborts the process if the
// interpreter has exited. A thread that has finished one more pass, without Python objects, has released them all.
void wait_for_autograd_threads() {
  if (!AutogradEngine::has_started() || AutogradEngine::missed_the_device()) return;
  const c10::InferenceMode with_gradients(false);
  for (int index = 0; index < ascendc_device_count(); ++index) {
    const c10::StreamGuard outside_any_capture(c10::Stream(c10::Stream::DEFAULT, npu_device(index)));
    at::ones({}, at::TensorOptions(npu_device(index))).requires_grad_().neg().backward();
  }
}

TORCH_LIBRARY_FRAGMENT(_ascendc, library) {
  library.def("set_autograd_shortcut(str name, bool is_on) -> ()", &set_autograd_shortcut);
  library.def("autograd_missed_the_device", &AutogradEngine::missed_the_device);
  library.def("wait_for_autograd_threads", &wait_for_autograd_threads);
}

}  // namespace
}  // namespace ascendc::bridge
