// An alias is a tensor of the backing device that shares an npu tensor's memory. torch's own kernels run on aliases.
#pragma once

#include <ATen/ops/empty_like.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/LocalDispatchKeySet.h>
#include <c10/util/SmallVector.h>

#include <cstdlib>

#include "backing.h"

namespace ascendc::bridge {

inline void copy_layout(const at::Tensor& target, const at::Tensor& source) {
  c10::TensorImpl& impl = *target.unsafeGetTensorImpl();
  impl.set_sizes_and_strides(source.sizes(), source.strides(), source.storage_offset());
  if (impl.is_conj() != source.is_conj()) impl._set_conj(source.is_conj());
  if (impl.is_neg() != source.is_neg()) impl._set_neg(source.is_neg());
}

inline at::Tensor tensor_on(c10::Storage storage, c10::DispatchKey key, const at::Tensor& layout) {
  at::Tensor tensor =
      at::detail::make_tensor<c10::TensorImpl>(std::move(storage), c10::DispatchKeySet(key), layout.dtype());
  copy_layout(tensor, layout);
  return tensor;
}

inline c10::DataPtr zeroed(size_t bytes) {
  void* address = std::calloc(bytes + 1, 1);  // Pages that the kernel never touches cost nothing.
  TORCH_CHECK_WITH(OutOfMemoryError, address != nullptr, "NPU out of memory while capturing a graph.");
  return {address, address, &std::free, c10::kCPU};
}

// The aliases for one call. Tensors that share a storage get aliases that share one, so kernels can detect overlaps.
class Aliases {
 public:
  enum class Kind {
    kResizable,  // The same memory, for a call that runs now.
    kFixed,      // The same memory, for a recorded call, whose addresses must never change.
    kScratch,    // Zeros in the same layout, for finding out what a call would return.
  };

  explicit Aliases(Kind kind) : kind_(kind) {}

  at::Tensor alias_of(at::Tensor tensor) {
    for (const auto& [known, alias] : tensors_) {
      if (known.is_same(tensor)) return alias;
    }
    TORCH_CHECK(tensor.numel() == 0 || tensor.storage().nbytes() > 0, "A tensor of shape ", tensor.sizes(),
                " has no memory, because its storage was resized to zero. Resize the storage back before using it.");
    at::Tensor alias = tensor_on(storage_for(tensor.storage()), backing().dispatch_key, tensor);
    return tensors_.emplace_back(std::move(tensor), std::move(alias)).second;
  }

  // Applies a kernel's changes to the aliases' sizes and storages to the original tensors.
  void write_back() {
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

  // Converts a kernel's result to an npu tensor, normally without a copy.
  at::Tensor to_npu(at::Tensor result, c10::Device device) const {
    for (const auto& [tensor, alias] : tensors_) {
      if (alias.is_same(result)) return tensor;
    }
    if (backing().has_separate_memory && result.is_cpu()) return result;  // Such as the seed that attention returns.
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

 private:
  const c10::Storage& storage_for(const c10::Storage& original) {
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

  Kind kind_;
  c10::SmallVector<std::pair<at::Tensor, at::Tensor>, 4> tensors_;  // Each original, then its alias.
  c10::SmallVector<std::pair<c10::StorageImpl*, c10::Storage>, 4> storages_;
};

// Hides the ops that a kernel calls from autograd, autocast and Python modes, which have handled the outer op already.
class BelowDispatch : c10::impl::ForceDispatchKeyGuard {
 public:
  BelowDispatch()
      : ForceDispatchKeyGuard(
            c10::DispatchKeySet(c10::DispatchKey::BackendSelect),
            c10::autograd_dispatch_keyset_with_ADInplaceOrView | c10::autocast_dispatch_keyset | c10::python_ks) {}
};

// These two pass a call to the backing device, whether or not the stream is capturing.
inline void run_on_backing(const AtenOp& op, c10::Device device, torch::jit::Stack& stack) {
  const size_t base = stack.size() - op.schema.arguments().size();
  const OnBackingStream on_stream(device);
  Aliases aliases(Aliases::Kind::kResizable);
  for (size_t index = base; index < stack.size(); ++index) {
    if (stack[index].isDevice()) stack[index] = backing().device_for(device);
    replace_tensors(stack[index],
                    [&](at::Tensor tensor) { return is_npu(tensor) ? aliases.alias_of(std::move(tensor)) : tensor; });
  }
  const BelowDispatch below_dispatch;
  backing().call_kernel(op, device, stack);
  if (op.writes_arguments) aliases.write_back();
  for (size_t index = base; index < stack.size(); ++index) {
    replace_tensors(stack[index], [&](at::Tensor result) { return aliases.to_npu(std::move(result), device); });
  }
}

inline void copy_on_backing(c10::Device device, const at::Tensor& target, const at::Tensor& source, bool non_blocking) {
  Aliases aliases(Aliases::Kind::kFixed);
  const auto backed = [&](const at::Tensor& tensor) { return is_npu(tensor) ? aliases.alias_of(tensor) : tensor; };
  const BelowDispatch below_dispatch;
  const OnBackingStream on_stream(device);
  backed(target).copy_(backed(source), non_blocking);
}

}  // namespace ascendc::bridge
