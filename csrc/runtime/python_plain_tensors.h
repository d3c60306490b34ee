// Recognises the tensors that a call can take just as they are. Part of ascendc._runtime.
#pragma once

#include "python_host.h"

namespace ascendc::python {

// It asks through Python's API, since this module is built without torch.
class PlainTensors {
 public:
  PlainTensors(py::type type, py::tuple devices) : type_(type), devices_(devices) {}

  bool is_tensor(py::handle value) const {
    return PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(type_.ptr()));
  }

  // Whether it is contiguous and on the npu numbered `device`. The first tensor of a call finds -1 there, and sets it.
  bool is_plain(py::handle tensor, int& device) const {
    const py::object own = tensor.attr(device_);
    size_t index = 0;
    while (index < devices_.size() && !own.equal(devices_[index])) ++index;
    if (index == devices_.size() || (device != -1 && device != static_cast<int>(index))) return false;
    device = index;
    return call(tensor, is_contiguous_).ptr() == Py_True;
  }

  // Whether none is a list, every tensor is plain and on the current device, and the first has one of the dtypes.
  bool are_plain(const py::tuple& values, const py::tuple& dtypes) const {
    int device = -1;
    for (const py::handle value : values) {
      if (PyList_Check(value.ptr())) return false;
      if (!is_tensor(value)) continue;
      if (device == -1 && PySequence_Contains(dtypes.ptr(), dtype_of(value).ptr()) != 1) return false;
      if (!is_plain(value, device)) return false;
    }
    return device == -1 || device == ascendc_current_device();
  }

  py::object dtype_of(py::handle tensor) const { return tensor.attr(dtype_); }
  uint64_t bytes_of(py::handle tensor) const { return tensor.attr(nbytes_).cast<uint64_t>(); }
  const void* address_of(py::handle tensor) const { return PyLong_AsVoidPtr(call(tensor, data_ptr_).ptr()); }

 private:
  static py::object interned(const char* name) {
    return py::reinterpret_steal<py::object>(PyUnicode_InternFromString(name));
  }

  static py::object call(py::handle object, py::handle method) {
    PyObject* const result = PyObject_CallMethodNoArgs(object.ptr(), method.ptr());
    if (result == nullptr) throw py::error_already_set();
    return py::reinterpret_steal<py::object>(result);
  }

  const py::type type_;
  const py::tuple devices_;
  const py::object device_ = interned("device"), dtype_ = interned("dtype"), nbytes_ = interned("nbytes"),
                   data_ptr_ = interned("data_ptr"), is_contiguous_ = interned("is_contiguous");
};

}  // namespace ascendc::python
