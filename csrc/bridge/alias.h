// An alias is a tensor of the backing device that shares an npu tensor's memory. torch's own kernels run on aliases.
#pragma once

#include <ATen/core/ivalue.h>
#include <c10/core/impl/LocalDispatchKeySet.h>
#include <c10/util/SmallVector.h>

#include "backing.h"

namespace ascendc::bridge {

// The aliases for one call. Tensors that share a storage get aliases that share one, so kernels can detect overlaps.
class Aliases {
 public:
  enum class Kind {
    kResizable,  // The same memory, for a call that runs now.
    kFixed,      // The same memory, for a recorded call, whose addresses must never change.
    kScratch,    // Zeros in the same layout, for finding out what a call would return.
  };

  explicit Aliases(Kind kind) : kind_(kind) {}

  at::Tensor alias_of(at::Tensor tensor);

  // Applies a kernel's changes to the aliases' sizes and storages to the original tensors.
  void write_back();

  // Converts a kernel's result to an npu tensor, normally without a copy.
  at::Tensor to_npu(at::Tensor result, c10::Device device) const;

 private:
  const c10::Storage& storage_for(const c10::Storage& original);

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

// Calls `visit` on each defined tensor in an argument or result.
template <class Visit>
void for_each_tensor(const c10::IValue& value, Visit&& visit) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) visit(value.toTensor());
  } else if (value.isTensorList() || value.isOptionalTensorList()) {
    for (const c10::IValue& item : value.toListRef()) for_each_tensor(item, visit);
  }
}

// Replaces each defined tensor in an argument or result. A list may be the caller's own, so it is copied first.
template <class Replace>
void replace_tensors(c10::IValue& value, Replace&& replace) {
  if (value.isTensor()) {
    at::Tensor& tensor = value.toTensor();
    if (tensor.defined()) tensor = replace(std::move(tensor));
  } else if (value.isTensorList() || value.isOptionalTensorList()) {
    c10::impl::GenericList list = std::move(value).toList();
    if (list.use_count() > 1) list = list.copy();
    for (size_t index = 0; index < list.size(); ++index) {
      c10::IValue item = list.extract(index);
      replace_tensors(item, replace);
      list.set(index, std::move(item));
    }
    value = std::move(list);
  }
}

}  // namespace ascendc::bridge
