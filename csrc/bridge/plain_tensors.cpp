// Gives _runtime.PlainTensors a tensor's device, address and size at once. Python's API would take a call for each.
#include <torch/library.h>

#include "common.h"

namespace ascendc::bridge {
namespace {

// Returns the tensor's device index, or -1 unless the tensor is plain and contiguous.
int get_memory(const void* implementation, const void** address, uint64_t* bytes) {
  const auto& tensor = *static_cast<const c10::TensorImpl*>(implementation);
  if (!is_plain(tensor) || !tensor.is_contiguous()) return -1;
  *address = tensor.data(), *bytes = tensor.numel() * tensor.itemsize();
  return tensor.get_device();
}

TORCH_LIBRARY_FRAGMENT(_ascendc, library) {
  library.def("tensor_locator() -> int", [] { return reinterpret_cast<int64_t>(&get_memory); });
}

}  // namespace
}  // namespace ascendc::bridge
