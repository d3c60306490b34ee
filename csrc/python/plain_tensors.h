// Recognises the tensors that a call can take just as they are. Part of ascendc._runtime.
#pragma once

#include "interpreter.h"

namespace ascendc::python {

// It asks the bridge, since this module is built without torch.
class PlainTensors {
 public:
  struct Memory {
    const void* address;
    uint64_t bytes;
  };

  // `locator` is what _ascendc::tensor_locator gave.
  PlainTensors(py::type type, uintptr_t locator) : type_(type), locate_(reinterpret_cast<Locator>(locator)) {}

  bool is_tensor(py::handle value) const {
    return PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(type_.ptr()));
  }

  // If it is contiguous and on the npu numbered `device`. The first tensor of a call finds -1 there, and sets it.
  std::optional<Memory> memory_of(py::handle tensor, int& device) const {
    Memory memory{};
    const int own = locate_(implementation_of(tensor), &memory.address, &memory.bytes);
    if (own == -1 || (device != -1 && device != own)) return {};
    device = own;
    return memory;
  }

  // Whether none is a list, every tensor is plain, small enough and on the current device, and the first has one of the
  // dtypes.
  bool are_plain(const py::tuple& values, const py::tuple& dtypes, uint64_t bytes_limit) const {
    int device = -1;
    for (const py::handle value : values) {
      if (PyList_Check(value.ptr())) return false;
      if (!is_tensor(value)) continue;
      if (device == -1 && PySequence_Contains(dtypes.ptr(), dtype_of(value).ptr()) != 1) return false;
      if (const auto memory = memory_of(value, device); !memory || memory->bytes >= bytes_limit) return false;
    }
    return device == -1 || device == ascendc_current_device();
  }

  py::object dtype_of(py::handle tensor) const { return tensor.attr(dtype_); }

 private:
  using Locator = int (*)(const void* implementation, const void** address, uint64_t* bytes);

  const py::type type_;
  const Locator locate_;
  const py::object dtype_ = interned("dtype");
};

}  // namespace ascendc::python
