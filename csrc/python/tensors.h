// Python functions that reach the bridge past torch's argument parser. Part of ascendc._runtime.
#pragma once

#include <array>

#include "fast_function.h"

namespace ascendc::python {

using Dimensions = std::array<int64_t, 8>;

// Their number, or -1 unless they are a short tuple of plain sizes.
inline Py_ssize_t read_dimensions(PyObject* numbers, Dimensions& into) {
  if (!PyTuple_Check(numbers) || PyTuple_GET_SIZE(numbers) > static_cast<Py_ssize_t>(into.size())) return -1;
  for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(numbers); ++index) {
    PyObject* const number = PyTuple_GET_ITEM(numbers, index);
    int overflow = 0;
    if (!PyLong_CheckExact(number) || (into[index] = PyLong_AsLongLongAndOverflow(number, &overflow)) < 0) return -1;
  }
  return PyTuple_GET_SIZE(numbers);
}

// A function of sizes and strides. `entry` and `dtype` are what _ascendc::tensor_maker gave. `slow` takes over when the
// entry cannot serve, so that errors are torch's own.
inline py::object tensor_maker(uintptr_t entry, int dtype, int device, py::function slow) {
  using Entry = PyObject* (*)(const int64_t* sizes, const int64_t* strides, size_t rank, int dtype, int device);
  return fast_function([=](PyObject* const* arguments, Py_ssize_t count) {
    Dimensions sizes, strides;
    const Py_ssize_t rank = count == 2 ? read_dimensions(arguments[0], sizes) : -1;
    PyObject* made = nullptr;
    if (rank >= 0 && read_dimensions(arguments[1], strides) == rank) {
      made = reinterpret_cast<Entry>(entry)(sizes.data(), strides.data(), rank, dtype, device);
    }
    if (made == nullptr) PyErr_Clear(), made = PyObject_Vectorcall(slow.ptr(), arguments, count, nullptr);
    return py::reinterpret_steal<py::object>(made);
  });
}

// A function of up to four tensors, which returns what the entry does.
inline py::object tensor_caller(uintptr_t entry) {
  using Entry = bool (*)(void* const* implementations, size_t count);
  return fast_function([=](PyObject* const* tensors, Py_ssize_t count) {
    std::array<void*, 4> found{};
    for (Py_ssize_t index = 0; index < count; ++index) found.at(index) = implementation_of(tensors[index]);
    return py::bool_(without_gil([&] { return reinterpret_cast<Entry>(entry)(found.data(), count); }));
  });
}

}  // namespace ascendc::python
