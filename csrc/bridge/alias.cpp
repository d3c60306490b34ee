// Makes aliases of npu tensors, and turns kernels' results back into npu tensors.
#include "alias.h"

#include <ATen/ops/empty_like.h>
#include <c10/core/CPUAllocator.h>
#include <torch/library.h>

#include <cstdlib>

namespace ascendc::bridge {
namespace {

void copy_layout(const at::Tensor& target, const at::Tensor& source) {
  c10::TensorImpl& impl = *target.unsafeGetTensorImpl();
  impl.set_sizes_and_strides(source.sizes(), source.strides(), source.storage_offset());
  if (impl.is_conj() != source.is_conj()) impl._set_conj(source.is_conj());
  if (impl.is_neg() != source.is_neg()) impl._set_neg(source.is_neg());
}

at::Tensor tensor_on(c10::Storage storage, c10::DispatchKey key, const at::Tensor& layout) {
  at::Tensor tensor =
      at::detail::make_tensor<c10::TensorImpl>(std::move(storage), c10::DispatchKeySet(key), layout.dtype());
  copy_layout(tensor, layout);
  return tensor;
}

c10::DataPtr zeroed(size_t bytes) {
  void* address = std::calloc(bytes + 1, 1);  // Pages that the kernel never touches cost nothing.
  TORCH_CHECK_WITH(OutOfMemoryError, address != nullptr, "NPU out of memory while capturing a graph.");
  return {address, address, &std::free, c10::kCPU};
}

// An alias that a graph holds must not keep the original alive, or the capture could never reuse its memory.
at::Tensor on_backing(const at::Tensor& tensor, bool keeps_alive) {
  at::Tensor alias = Aliases(Aliases::Kind::kFixed).alias_of(tensor);
  const auto release = [](void* storage) { delete static_cast<c10::Storage*>(storage); };
  const c10::Storage& storage = alias.storage();
  if (keeps_alive)
    storage.set_data_ptr({storage.mutable_data(), new c10::Storage(tensor.storage()), release, alias.device()});
  return alias;
}

TORCH_LIBRARY_FRAGMENT(_ascendc, library) {
  library.def("on_backing(Tensor tensor, bool keeps_alive) -> Tensor", &on_backing);
}

}  // namespace

const c10::Storage& Aliases::storage_for(const c10::Storage& original) {
  for (const auto& [known, alias] : storages_) {
    if (known == original.unsafeGetStorageImpl()) return alias;
  }
  const size_t bytes = original.nbytes();
  const c10::Device device = backing().device_for(original.device());
  c10::DataPtr data = kind_ == Kind::kScratch ? zeroed(bytes) : c10::DataPtr(original.mutable_data(), device);
  c10::Storage alias(c10::Storage::use_byte_size_t(), bytes, std::move(data), c10::GetAllocator(device.type()),
                     kind_ != Kind::kFixed && original.resizable());
  return storages_.emplace_back(original.unsafeGetStorageImpl(), std::move(alias)).second;
}

at::Tensor Aliases::alias_of(at::Tensor tensor) {
  for (const auto& [known, alias] : tensors_) {
    if (known.is_same(tensor)) return alias;
  }
  TORCH_CHECK(tensor.numel() == 0 || tensor.storage().nbytes() > 0, "A tensor of shape ", tensor.sizes(),
              " has no memory, because its storage was resized to zero. Resize the storage back before using it.");
  at::Tensor alias = tensor_on(storage_for(tensor.storage()), backing().dispatch_key, tensor);
  return tensors_.emplace_back(std::move(tensor), std::move(alias)).second;
}

void Aliases::write_back() {
  for (auto& [storage, alias] : storages_) {
    if (!backing().owns_device_memory(alias)) continue;  // An alias owns memory only if the kernel grew it.
    const c10::Device device = storage->device();
    c10::DataPtr grown = alias.set_data_ptr(c10::DataPtr(alias.mutable_data(), alias.device()));
    grown.unsafe_set_device(device);
    storage->set_data_ptr(std::move(grown));
    storage->set_nbytes(alias.nbytes());
  }
  for (const auto& [tensor, alias] : tensors_) {
    if (!alias.storage().is_alias_of(storage_for(tensor.storage()))) {
      tensor.resize_(alias.sizes()).copy_(alias);  // The kernel swapped in a storage of its own.
    } else if (alias.sizes() != tensor.sizes() || alias.strides() != tensor.strides() ||
               alias.storage_offset() != tensor.storage_offset() || alias.is_conj() != tensor.is_conj()) {
      copy_layout(tensor, alias);
    }
  }
}

at::Tensor Aliases::to_npu(at::Tensor result, c10::Device device) const {
  for (const auto& [tensor, alias] : tensors_) {
    if (alias.is_same(result)) return tensor;
  }
  if (backing().has_separate_memory && result.is_cpu()) return result;  // Attention returns its seed like this.
  check_layout_is_supported(result);
  for (const auto& [storage, alias] : storages_) {
    if (!result.storage().is_alias_of(alias)) continue;
    const auto shared = c10::intrusive_ptr<c10::StorageImpl>::reclaim_copy(storage);
    return tensor_on(shared, c10::DispatchKey::PrivateUse1, result);
  }
  if (result.use_count() > 1 || result.storage().use_count() > 1 || !backing().owns_device_memory(result.storage())) {
    return at::empty_like(result, result.options().device(device)).copy_(result);
  }
  c10::Storage storage = result.storage();
  storage.mutable_data_ptr().unsafe_set_device(device);
  storage.unsafeGetStorageImpl()->set_allocator(backing().device_allocator);
  result.unsafeGetTensorImpl()->set_storage_keep_dtype(std::move(storage));
  result.unsafeGetTensorImpl()->_change_backend_component_keys(device);
  return result;
}

}  // namespace ascendc::bridge
