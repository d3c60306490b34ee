// What a launch needs to know of a tensor, for _runtime.PlainTensors. Python's API would take a call for each fact.
#include <torch/library.h>

#include "common.h"

namespace ascendc::bridge {
namespace {

// The index of its npu, or -1 unless it is plain and contiguous.
int locate(const void* implementation, const void** address, uint64_t* bytes) {
  const auto& tensor = *static_cast<const c10::TensorImpl*>(implementation);
  if (!is_plain(tensor) || !tensor.is_contiguous()) return -1;
  *address = tensor.data(), *bytes = tensor.numel() * tensor.itemsize();
  return tensor.get_device();
}

TORCH_LIBRARY_FRAGMENT(_ascendc, library) {
  library.def("tensor_locator() -> int", [] { return reinterpret_cast<int64_t>(&locate); });
}

}  // namespace
}  // namespace ascendc::bridge
