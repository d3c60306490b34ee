// npu memory is the backing device's, so torch's kernels for that can work on it through tensors that share it.
#pragma once

#include <ATen/core/ivalue.h>
#include <c10/core/impl/LocalDispatchKeySet.h>
#include <c10/util/SmallVector.h>

#include "backing.h"

namespace ascendc::bridge {

// The stand-ins for one call's tensors. Tensors that share a storage get stand-ins that do too, which keeps
// the kernels' overlap checks working.
class Aliases {
 public:
  enum class Kind {
    kResizable,  // The same memory, for a call that runs now.
    kFixed,      // The same memory, for a recorded call, whose addresses must never change.
    kScratch,    // Zeros in the same layout, for finding out what a call would return.
  };

  explicit Aliases(Kind kind) : kind_(kind) {}

  at::Tensor stand_in(at::Tensor tensor);

  // Passes on to the originals whatever a kernel did to the stand-ins' sizes and storage.
  void write_back();

  // A kernel's result as an npu tensor, normally with no copy.
  at::Tensor adopt(at::Tensor result, c10::Device device) const;

 private:
  const c10::Storage& storage_for(const c10::Storage& original);

  Kind kind_;
  c10::SmallVector<std::pair<at::Tensor, at::Tensor>, 4> tensors_;  // Each original, then its stand-in.
  c10::SmallVector<std::pair<c10::StorageImpl*, c10::Storage>, 4> storages_;
};

// Shuts autograd, autocast and Python modes out of whatever a kernel calls: they have seen the op already.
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
