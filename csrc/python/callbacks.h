// Host callbacks into Python. Part of ascendc._runtime.
//
// A node holds only a number, by which Python finds the function. So the garbage collector sees every reference, and
// destroying a graph needs no GIL.
#pragma once

#include <unistd.h>

#include "interpreter.h"

namespace ascendc::python {

inline PyObject* callback_runner = nullptr;  // Takes that number. Never released.

// At exit, Python ends a daemon thread that wants the GIL by unwinding it, which would abort at the C boundary.
struct SleepIfUnwound {
  ~SleepIfUnwound() {
    while (!has_returned) pause();
  }

  bool has_returned = false;
};

// Python's own API, since pybind11's destructors would run without the GIL in that unwinding.
inline const char* run_callback(void* number) {
  SleepIfUnwound guard;
  const PyGILState_STATE gil = PyGILState_Ensure();
  PyObject* const result = PyObject_CallFunction(callback_runner, "n", reinterpret_cast<Py_ssize_t>(number));
  if (result == nullptr) keep_for_check(py::error_already_set());
  Py_XDECREF(result);
  PyGILState_Release(gil);
  guard.has_returned = true;
  return result == nullptr ? "it raised an exception." : nullptr;
}

}  // namespace ascendc::python
