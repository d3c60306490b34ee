// Python as the runtime's host: its exceptions, its warnings, and the user's line. Part of ascendc._runtime.
#pragma once

#include <pybind11/pybind11.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <optional>
#include <string>
#include <utility>

#include "ascendc/runtime.h"
#include "backward.h"

namespace ascendc::python {

namespace py = pybind11;

// File names in a message need not be UTF-8.
inline py::object decoded(const char* text) { return py::bytes(text).attr("decode")("utf-8", "replace"); }

inline py::object interned(const char* name) {
  return py::reinterpret_steal<py::object>(PyUnicode_InternFromString(name));
}

// A tensor's c10::TensorImpl, for the bridge.
inline void* implementation_of(py::handle tensor) {
  static const py::handle attribute = interned("_cdata").release();
  return reinterpret_cast<void*>(tensor.attr(attribute).cast<uintptr_t>());
}

inline py::object from_errors(const char* name) { return py::module_::import("ascendc._errors").attr(name); }

// An exception of a callback, such as a failed build, waits here while the runtime returns its status.
inline thread_local std::optional<py::error_already_set> kept_error;

inline void keep_for_check(const py::error_already_set& error) { kept_error = error; }

inline void check(AscendcStatus status) {
  if (status == ASCENDC_OK) return;
  if (kept_error) throw *std::exchange(kept_error, std::nullopt);
  const py::object type = status == ASCENDC_KERNEL_ERROR  ? from_errors("KernelError")
                          : status == ASCENDC_GRAPH_ERROR ? from_errors("GraphError")
                                                          : py::reinterpret_borrow<py::object>(PyExc_RuntimeError);
  PyErr_SetObject(type.ptr(), decoded(ascendc_last_error()).ptr());
  throw py::error_already_set();
}

template <class Action>
auto without_gil(Action action) {
  // Not gil_scoped_release: at exit, Python ends a daemon thread by unwinding it, which a destructor cannot pass on.
  PyThreadState* thread = PyEval_SaveThread();
  const auto result = action();
  PyEval_RestoreThread(thread);
  return result;
}

template <class Action>
void check_without_gil(Action action) {
  check(without_gil(action));
}

// torch's dispatcher and every pybind11 extension pass this kind of exception on to Python as it is.
inline void throw_error(AscendcStatus status) {
  const bool is_ours = kept_error || status == ASCENDC_KERNEL_ERROR || status == ASCENDC_GRAPH_ERROR;
  if (!is_ours || !Py_IsInitialized()) return;
  const py::gil_scoped_acquire gil;
  check(status);
}

inline int warn(const char* message) {
  if (!Py_IsInitialized()) return 0;
  const py::gil_scoped_acquire gil;
  try {
    from_errors("warn")(decoded(message));
    return 0;
  } catch (const py::error_already_set& error) {
    keep_for_check(error);
    return 1;
  }
}

inline const char* locate() {
  thread_local std::string site;
  if (!Py_IsInitialized()) return "";
  const py::gil_scoped_acquire gil;
  site = from_errors("script_site")().cast<std::string>();
  return site.c_str();
}

inline int is_interrupted() {
  if (!Py_IsInitialized()) return 0;
  if (syscall(SYS_gettid) != getpid()) return is_backward_interrupted();  // Only the main thread handles signals.
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() == 0) return 0;
  keep_for_check(py::error_already_set());
  return 1;
}

inline constexpr AscendcInterpreter kHost{&throw_error, &warn, &locate, &is_interrupted};

}  // namespace ascendc::python
