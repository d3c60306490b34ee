// Matrix products for Inductor's code. Skipping torch's argument parser and dispatcher offsets the cost of aliasing.
#include <ATen/ops/addmm_ops.h>
#include <ATen/ops/baddbmm_ops.h>
#include <ATen/ops/bmm_ops.h>
#include <ATen/ops/mm_ops.h>
#include <ATen/record_function.h>
#include <torch/library.h>

#include "alias.h"
#include "threads.h"

namespace ascendc::bridge {
namespace {

// Making an alias takes three allocations, so each thread keeps its aliases and points them at each call's memory.
class ReusedAlias {
 public:
  at::Tensor& of(const c10::TensorImpl& original) {
    const c10::Device device = backing().device_for(original.device());
    const c10::Storage& source = original.storage();
    if (!tensor_.defined() || tensor_.dtype() != original.dtype() || tensor_.device() != device) {
      c10::Storage storage(c10::Storage::use_byte_size_t(), 0, c10::DataPtr(nullptr, device));
      tensor_ = at::detail::make_tensor<c10::TensorImpl>(std::move(storage),
                                                         c10::DispatchKeySet(backing().dispatch_key), original.dtype());
    }
    tensor_.storage().set_data_ptr_noswap(c10::DataPtr(source.mutable_data(), device));
    tensor_.storage().set_nbytes(source.nbytes());
    tensor_.unsafeGetTensorImpl()->set_sizes_and_strides(original.sizes(), original.strides(),
                                                         original.storage_offset());
    return tensor_;
  }

 private:
  at::Tensor tensor_;
};

bool needs_dispatcher() {
  return ascendc_wants_to_check_work() || at::hasCallbacks() ||
         c10::impl::tls_is_dispatch_key_included(c10::DispatchKey::Python);
}

// For _runtime.tensor_caller. The tensors are the result, which has its shape already, two factors, and perhaps a bias.
// On false, the caller retries through torch's Python API, which handles captures, the checker and error messages.
bool multiply(void* const* implementations, size_t count) try {
  const c10::ArrayRef tensors(reinterpret_cast<c10::TensorImpl* const*>(implementations), count);
  const c10::Device device = tensors[0]->device();
  if (!device.is_privateuseone() || needs_dispatcher()) return false;
  int64_t input_elements = -tensors[0]->numel();
  for (const c10::TensorImpl* tensor : tensors) {
    if (!is_plain(*tensor) || tensor->device() != device) return false;
    input_elements += tensor->numel();
  }
  const OnBackingStream on_stream(device);
  const OneThreadIf one_thread(backing().uses_cpu_threads && is_tiny(input_elements));
  const BelowDispatch below_dispatch;

  using namespace at::_ops;
  thread_local std::array<ReusedAlias, 4> aliases;
  const auto backed = [&](size_t index) -> at::Tensor& { return aliases[index].of(*tensors[index]); };
  const c10::DispatchKeySet keys(backing().dispatch_key);
  const bool is_batched = tensors[0]->dim() == 3;
  if (count == 4) {
    (is_batched ? baddbmm_out::redispatch : addmm_out::redispatch)(keys, backed(3), backed(1), backed(2), 1, 1,
                                                                   backed(0));
  } else {
    (is_batched ? bmm_out::redispatch : mm_out::redispatch)(keys, backed(1), backed(2), backed(0));
  }
  return true;
} catch (const std::exception&) {
  return false;
}

TORCH_LIBRARY_FRAGMENT(_ascendc, library) {
  library.def("multiplier() -> int", [] { return reinterpret_cast<int64_t>(&multiply); });
}

}  // namespace
}  // namespace ascendc::bridge
