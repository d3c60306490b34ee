// Makes Python functions without pybind11's dispatch, which would be much of the cost of a very short call.
#pragma once

#include "interpreter.h"

namespace ascendc::python {

// `body` takes the positional arguments and their count, and returns a py::object.
template <class Body>
py::object fast_function(Body body) {
  const auto call = [](PyObject* self, PyObject* const* arguments, Py_ssize_t count, PyObject* keywords) -> PyObject* {
    if (keywords != nullptr && PyTuple_GET_SIZE(keywords) != 0) {
      return PyErr_Format(PyExc_TypeError, "Pass %R by position. Keyword arguments are not accepted.",
                          PyTuple_GET_ITEM(keywords, 0));
    }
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
                            METH_FASTCALL | METH_KEYWORDS, nullptr};
  const py::capsule state(new Body(std::move(body)), [](void* stored) { delete static_cast<Body*>(stored); });
  return py::reinterpret_steal<py::object>(PyCFunction_New(&method, state.ptr()));
}

template <class Test>
py::object fast_predicate(Test test) {
  return fast_function([=](PyObject* const*, Py_ssize_t) { return py::bool_(test()); });
}

}  // namespace ascendc::python
