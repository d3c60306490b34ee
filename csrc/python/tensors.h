// Binds shortcuts to the bridge that skip torch's argument parser. This module is built without torch, so it calls the
// bridge through function addresses that Python hands over.
#pragma once

#include <array>

#include "fast_function.h"

namespace ascendc::python {

// Returns a tensor's c10::TensorImpl, for the bridge.
inline void* implementation_of(py::handle tensor) {
  static const py::handle attribute = PyUnicode_InternFromString("_cdata");
  return reinterpret_cast<void*>(tensor.attr(attribute).cast<uintptr_t>());
}

// Recognises the tensors that a call can use without converting them: ordinary, contiguous npu tensors.
class PlainTensors {
 public:
  // `locator` is the address that _ascendc::tensor_locator returned.
  PlainTensors(py::type type, uintptr_t locator) : type_(type), locate_(reinterpret_cast<Locator>(locator)) {}

  bool is_tensor(py::handle value) const {
    return PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(type_.ptr()));
  }

  // Returns whether the tensor is plain and on `device`, which is -1 until the first tensor of a call sets it. If so,
  // the operand gets its address and extent. It gets the tensor's float type either way.
  bool locate(py::handle tensor, int& device, AscendcOperand& operand) const {
    const int own = locate_(implementation_of(tensor), &operand);
    if (own == -1 || (device != -1 && device != own)) return false;
    device = own;
    return true;
  }

  // Whether no value is a list, every tensor is plain, under the limit and on the current device, and the first tensor
  // has one of the dtypes.
  bool are_plain(const py::tuple& values, const py::tuple& dtypes, uint64_t bytes_limit) const {
    int device = -1;
    for (const py::handle value : values) {
      if (PyList_Check(value.ptr())) return false;
      if (!is_tensor(value)) continue;
      if (device == -1 && PySequence_Contains(dtypes.ptr(), dtype_of(value).ptr()) != 1) return false;
      AscendcOperand operand{};
      if (!locate(value, device, operand) || operand.bytes >= bytes_limit) return false;
    }
    return device == -1 || device == ascendc_current_device();
  }

  py::object dtype_of(py::handle tensor) const { return tensor.attr(dtype_); }

 private:
  using Locator = int (*)(const void* implementation, AscendcOperand* operand);

  const py::type type_;
  const Locator locate_;
  const py::object dtype_ = py::reinterpret_steal<py::object>(PyUnicode_InternFromString("dtype"));
};

using Dimensions = std::array<int64_t, 8>;

// Returns how many were read, or -1 unless `numbers` is a short tuple of non-negative ints.
inline Py_ssize_t read_dimensions(PyObject* numbers, Dimensions& into) {
  if (!PyTuple_Check(numbers) || PyTuple_GET_SIZE(numbers) > static_cast<Py_ssize_t>(into.size())) return -1;
  for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(numbers); ++index) {
    PyObject* const number = PyTuple_GET_ITEM(numbers, index);
    int overflow = 0;
    if (!PyLong_CheckExact(number) || (into[index] = PyLong_AsLongLongAndOverflow(number, &overflow)) < 0) return -1;
  }
  return PyTuple_GET_SIZE(numbers);
}

// Returns a function that allocates a tensor, given sizes and strides. `entry` and `dtype` come from
// _ascendc::tensor_maker. If the entry fails, `fallback` is called, so that errors are torch's own.
inline py::object tensor_maker(uintptr_t entry, int dtype, int device, py::function fallback) {
  using Entry = PyObject* (*)(const int64_t* sizes, const int64_t* strides, size_t rank, int dtype, int device);
  return fast_function([=](PyObject* const* arguments, Py_ssize_t count) {
    Dimensions sizes, strides;
    const Py_ssize_t rank = count == 2 ? read_dimensions(arguments[0], sizes) : -1;
    PyObject* made = nullptr;
    if (rank >= 0 && read_dimensions(arguments[1], strides) == rank) {
      made = reinterpret_cast<Entry>(entry)(sizes.data(), strides.data(), rank, dtype, device);
    }
    if (made == nullptr) {
      PyErr_Clear();
      made = PyObject_Vectorcall(fallback.ptr(), arguments, count, nullptr);
    }
    return py::reinterpret_steal<py::object>(made);
  });
}

// Returns a function that passes up to four tensors to `entry`, and returns its result.
inline py::object tensor_caller(uintptr_t entry) {
  using Entry = bool (*)(void* const* implementations, size_t count);
  return fast_function([=](PyObject* const* tensors, Py_ssize_t count) {
    std::array<void*, 4> found{};
    for (Py_ssize_t index = 0; index < count; ++index) found.at(index) = implementation_of(tensors[index]);
    return py::bool_(without_gil([&] { return reinterpret_cast<Entry>(entry)(found.data(), count); }));
  });
}

inline void bind_tensors(py::module_& module) {
  py::class_<PlainTensors>(module, "PlainTensors")
      .def(py::init<py::type, uintptr_t>())
      .def("are_plain", &PlainTensors::are_plain);
  module.def("tensor_maker", &tensor_maker);
  module.def("tensor_caller", &tensor_caller);
}

}  // namespace ascendc::python
