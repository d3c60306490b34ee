// The functions that csrc/python/tensors.h calls by their addresses, to skip torch's argument parser and dispatcher.
#include <ATen/ops/addmm_ops.h>
#include <ATen/ops/baddbmm_ops.h>
#include <ATen/ops/bmm_ops.h>
#include <ATen/ops/mm_ops.h>
#include <ATen/record_function.h>
#include <c10/util/python_stub.h>
#include <torch/library.h>

#include "alias.h"
#include "operands.h"
#include "storage_ops.h"
#include "threads.h"

PyObject* THPVariable_Wrap(const at::TensorBase& tensor);  // Its header needs Python's, which a user may not have.

namespace ascendc::bridge {
namespace {

// Whether the tensor is on the npu and its values are exactly what its memory holds, so a kernel can read them there.
bool is_plain(const c10::TensorImpl& tensor) {
  using Key = c10::DispatchKey;
  constexpr auto kUnusual = c10::python_ks | c10::DispatchKeySet({Key::Conjugate, Key::Negative, Key::Functionalize});
  return !tensor.key_set().has_any(kUnusual) && tensor.is_privateuseone() && tensor.has_storage() &&
         (tensor.numel() == 0 || tensor.storage().nbytes() > 0);
}

// For _runtime.PlainTensors. Returns the device index, or -1 unless the tensor is plain and contiguous. The operand
// gets the tensor's float type either way.
int locate(const void* implementation, AscendcOperand* operand) {
  const auto& tensor = *static_cast<const c10::TensorImpl*>(implementation);
  operand->use = float_type_of(tensor.dtype().toScalarType());
  if (!is_plain(tensor) || !tensor.is_contiguous()) return -1;
  operand->address = tensor.data();
  operand->bytes = tensor.numel() * tensor.itemsize();
  return tensor.get_device();
}

// For _runtime.tensor_maker. On null, the caller retries through torch's Python API to get the error.
PyObject* empty_for_python(const int64_t* sizes, const int64_t* strides, size_t rank, int dtype, int device) try {
  const auto type = static_cast<c10::ScalarType>(dtype);
  return THPVariable_Wrap(empty_strided({sizes, rank}, {strides, rank}, type, {}, npu_device(device), {}));
} catch (const std::exception&) {
  return nullptr;
}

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

// For _runtime.tensor_caller: the matrix products in Inductor's code, where the shortcut offsets the cost of aliasing.
// The tensors are the result, which has its shape already, two factors, and perhaps a bias.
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
  library.def("tensor_locator() -> int", [] { return reinterpret_cast<int64_t>(&locate); });
  library.def("tensor_maker(ScalarType dtype) -> (int, int)", [](c10::ScalarType dtype) {
    return std::tuple(reinterpret_cast<int64_t>(&empty_for_python), static_cast<int64_t>(dtype));
  });
  library.def("multiplier() -> int", [] { return reinterpret_cast<int64_t>(&multiply); });
}

}  // namespace
}  // namespace ascendc::bridge
