// Works around autograd's device threads. torch starts them at the first backward pass, adds none for a device that is
// registered later, and never stops them.
#include <ATen/ops/ones.h>
#include <c10/core/InferenceMode.h>
#include <c10/core/StreamGuard.h>
#include <torch/csrc/autograd/engine.h>
#include <torch/library.h>

#include "common.h"

namespace ascendc::bridge {
namespace {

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
  library.def("autograd_missed_the_device", &AutogradEngine::missed_the_device);
  library.def("wait_for_autograd_threads", &wait_for_autograd_threads);
}

}  // namespace
}  // namespace ascendc::bridge
