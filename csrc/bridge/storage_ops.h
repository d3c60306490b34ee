// The ATen ops that create, view, resize and copy npu memory.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/native/TensorFactories.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/resize_native.h>
#include <ATen/ops/set_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/DeviceGuard.h>

#include "alias.h"
#include "operands.h"

namespace ascendc::bridge {

inline constexpr c10::DispatchKeySet kNpuKeys(c10::DispatchKey::PrivateUse1);

inline c10::Device device_to_create_on(std::optional<c10::Device> device, std::optional<bool> pin_memory) {
  TORCH_CHECK(!pin_memory.value_or(false), "Only dense CPU tensors can be pinned");
  return npu_device(device ? device->index() : -1);
}

// In deterministic mode torch promises that new memory holds NaN, or the largest integer.
inline at::Tensor fill_if_deterministic(at::Tensor tensor) {
  const at::Context& context = at::globalContext();
  if (C10_UNLIKELY(context.deterministicAlgorithms() && context.deterministicFillUninitializedMemory())) {
    const BelowDispatch below_dispatch;
    at::native::fill_empty_deterministic_(tensor);
  }
  return tensor;
}

inline at::Tensor empty(c10::IntArrayRef sizes, std::optional<c10::ScalarType> dtype, std::optional<c10::Layout>,
                        std::optional<c10::Device> device, std::optional<bool> pin_memory,
                        std::optional<c10::MemoryFormat> format) {
  const c10::DeviceGuard guard(device_to_create_on(device, pin_memory));
  return fill_if_deterministic(
      at::detail::empty_generic(sizes, backing().device_allocator, kNpuKeys, c10::dtype_or_default(dtype), format));
}

inline at::Tensor empty_strided(c10::IntArrayRef sizes, c10::IntArrayRef strides, std::optional<c10::ScalarType> dtype,
                                std::optional<c10::Layout>, std::optional<c10::Device> device,
                                std::optional<bool> pin_memory) {
  const c10::DeviceGuard guard(device_to_create_on(device, pin_memory));
  return fill_if_deterministic(at::detail::empty_strided_generic(sizes, strides, backing().device_allocator, kNpuKeys,
                                                                 c10::dtype_or_default(dtype)));
}

// The CPU's zero tensor has no memory, so an alias of it would crash the kernel that reads it.
inline at::Tensor zero_tensor(c10::IntArrayRef sizes, std::optional<c10::ScalarType> dtype,
                              std::optional<c10::Layout> layout, std::optional<c10::Device> device,
                              std::optional<bool> pin_memory) {
  return empty(sizes, dtype, layout, device, pin_memory, std::nullopt).zero_();
}

// Keeps the contents. They are copied through the launch point, so that a capture records the copy.
inline void resize_storage(const c10::Storage& storage, size_t bytes) {
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  const c10::Device device = storage.device();
  const c10::DeviceGuard guard(device);
  c10::DataPtr moved = backing().device_allocator->allocate(bytes);
  const size_t kept = storage.data() == nullptr ? 0 : std::min(bytes, storage.nbytes());
  check(ascendc_launch_copy(current_stream(device), moved.get(), storage.data(), kept));
  storage.set_data_ptr(std::move(moved));
  storage.set_nbytes(bytes);
}

// The CPU kernels of resize_ and set_ would grow the storage themselves, and a capture would miss the copy.
inline void reserve(const c10::Storage& storage, c10::IntArrayRef sizes, c10::IntArrayRef strides, int64_t offset,
                    size_t element_bytes) {
  at::detail::check_size_nonnegative(sizes);
  if (c10::multiply_integers(sizes) == 0) return;
  const size_t bytes = strides.empty() ? at::detail::computeStorageNbytesContiguous(sizes, element_bytes, offset)
                                       : at::detail::computeStorageNbytes(sizes, strides, element_bytes, offset);
  if (bytes > storage.nbytes()) resize_storage(storage, bytes);
}

inline const at::Tensor& resize(const at::Tensor& self, c10::IntArrayRef sizes,
                                std::optional<c10::MemoryFormat> format) {
  if (self.sizes() != sizes) reserve(self.storage(), sizes, {}, self.storage_offset(), self.element_size());
  return at::native::resize_(self, sizes, format);
}

inline at::Tensor& set_view(at::Tensor& self, c10::Storage storage, int64_t offset, c10::IntArrayRef sizes,
                            c10::IntArrayRef strides) {
  if (storage.device() == self.device()) reserve(storage, sizes, strides, offset, self.element_size());
  return at::native::set_storage_cpu_(self, std::move(storage), offset, sizes, strides);
}

inline at::Tensor& set_empty(at::Tensor& self) {
  return set_view(self, empty({0}, at::kByte, {}, self.device(), {}, {}).storage(), 0, {0}, {});
}

inline at::Tensor& copy(at::Tensor& target, const at::Tensor& source, bool non_blocking) {
  if (target.is_same(source)) return target;
  const c10::Device device = is_npu(target) ? target.device() : source.device();
  const at::Tensor& other = is_npu(target) ? source : target;
  AscendcStream* stream = current_stream(device);
  if (other.is_cpu() && other.numel() > 0 && !(non_blocking && backing().is_pinned(other.storage().data()))) {
    if (is_capturing(stream)) refuse_blocking_copy("Moving a tensor from ", source.device(), " to ", target.device());
    check(ascendc_synchronize_stream(stream, "A blocking copy"));
  }
  if (is_npu(other) && other.device() != device) {
    TORCH_CHECK(!is_capturing(stream) && !is_capturing(current_stream(other.device())),
                "A graph covers one device, so a copy from ", source.device(), " to ", target.device(),
                " cannot be captured. Make it between the replays of one graph per device.");
  }
  if (is_capturing(stream)) {
    backing().capture_copy(device, target, source, non_blocking);
  } else {
    if (ascendc_wants_to_check_work()) check_call(stream, copy_op(), {target, source, false});
    copy_on_backing(device, target, source, non_blocking);
  }
  return target;
}

// Runs the CPU kernel on the npu tensors themselves, which is safe for kernels that use only sizes and strides.
inline void run_without_aliases(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), stack);
}

inline void register_storage_ops(torch::Library& library) {
  library.impl("empty.memory_format", TORCH_FN(empty));
  library.impl("empty_strided", TORCH_FN(empty_strided));
  library.impl("_efficientzerotensor", TORCH_FN(zero_tensor));
  library.impl("resize_", TORCH_FN(resize));
  library.impl("set_", TORCH_FN(set_empty));
  library.impl("set_.source_Storage_storage_offset", TORCH_FN(set_view));
  library.impl("_fused_sdp_choice", backing().choose_attention);
  library.impl("copy_", TORCH_FN(copy));
  library.impl("as_strided", TORCH_FN(at::native::as_strided_tensorimpl));
  library.impl("view", TORCH_FN(at::native::view));
  library.impl("_reshape_alias", TORCH_FN(at::native::_reshape_alias));
  library.impl("record_stream", [](at::Tensor& self, c10::Stream stream) {
    backing().device_allocator->recordStream(self.storage().data_ptr(), stream);
  });
  for (const char* name :
       {"unfold", "view_as_real", "view_as_complex", "set_.source_Storage", "set_.source_Tensor", "is_set_to"}) {
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<&run_without_aliases>());
  }
}

}  // namespace ascendc::bridge
