// A Python function that makes npu tensors, through the bridge and past torch's argument parser. Part of
// ascendc._runtime.
#pragma once

#include "python_host.h"

namespace ascendc::python {

// `entry` and `dtype` are what _ascendc::tensor_maker gave. `slow` takes over when the entry cannot serve, so that
// errors are torch's own.
inline py::cpp_function tensor_maker(uintptr_t entry, int dtype, int device, py::function slow) {
  using Entry = PyObject* (*)(const int64_t* sizes, const int64_t* strides, size_t rank, int dtype, int device);
  return py::cpp_function([=](const py::tuple& size, const py::tuple& stride) {
    constexpr size_t kMostDimensions = 8;
    const auto read = [](const py::tuple& numbers, int64_t* into) {
      int overflow = 0;
      for (const py::handle number : numbers) {
        if (!PyLong_CheckExact(number.ptr())) return false;
        if ((*into++ = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow)) < 0) return false;
      }
      return true;
    };
    int64_t sizes[kMostDimensions], strides[kMostDimensions];
    const size_t rank = size.size();
    const bool is_plain =
        rank <= kMostDimensions && stride.size() == rank && read(size, sizes) && read(stride, strides);
    PyObject* made = is_plain ? reinterpret_cast<Entry>(entry)(sizes, strides, rank, dtype, device) : nullptr;
    if (made == nullptr) PyErr_Clear();
    return made != nullptr ? py::reinterpret_steal<py::object>(made) : slow(size, stride);
  });
}

}  // namespace ascendc::python
