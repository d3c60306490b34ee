// A Python function of positional arguments, for calls so small that pybind11's dispatch would be much of their cost.
// Part of ascendc._runtime.
#pragma once

#include "interpreter.h"

namespace ascendc::python {

// `body` takes the arguments and their count, and returns a py::object.
template <class Body>
py::object fast_function(Body body) {
  const auto call = [](PyObject* self, PyObject* const* arguments, Py_ssize_t count) -> PyObject* {
    try {
      return (*static_cast<Body*>(PyCapsule_GetPointer(self, nullptr)))(arguments, count).release().ptr();
    } catch (py::error_already_set& error) {
      error.restore();
    } catch (const std::exception& error) {
      PyErr_SetString(PyExc_RuntimeError, error.what());
    }
    return nullptr;
  };
  static PyMethodDef method{"fast_function", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(+call)),
                            METH_FASTCALL, nullptr};
  const py::capsule state(new Body(std::move(body)), [](void* it) { delete static_cast<Body*>(it); });
  return py::reinterpret_steal<py::object>(PyCFunction_New(&method, state.ptr()));
}

template <class Test>
py::object fast_predicate(Test test) {
  return fast_function([=](PyObject* const*, Py_ssize_t) { return py::bool_(test()); });
}

}  // namespace ascendc::python
