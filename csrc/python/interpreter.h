// Connects the runtime to the interpreter: exceptions, warnings, Ctrl-C, and the line of the user's script.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ascendc/runtime.h"
#include "backward_interrupt.h"

namespace ascendc::python {

namespace py = pybind11;

// File names in a message need not be UTF-8.
inline py::object decoded(const char* text) { return py::bytes(text).attr("decode")("utf-8", "replace"); }

inline py::object from_errors(const char* name) { return py::module_::import("ascendc._errors").attr(name); }

// An exception from Python code that the runtime called, such as a failed build. `check` raises it.
inline thread_local std::optional<py::error_already_set> pending_error;

// The name of the SDK's exception for a status, or null if it has none.
inline const char* error_class_of(AscendcStatus status) {
  return status == ASCENDC_KERNEL_ERROR      ? "KernelError"
         : status == ASCENDC_GRAPH_ERROR     ? "GraphError"
         : status == ASCENDC_BUILD_ERROR     ? "BuildError"
         : status == ASCENDC_CAPTURE_REFUSED ? "CaptureRefusedError"
                                             : nullptr;
}

inline void check(AscendcStatus status) {
  if (status == ASCENDC_OK) return;
  if (pending_error) throw *std::exchange(pending_error, std::nullopt);
  const char* const name = error_class_of(status);
  const py::object type = name != nullptr ? from_errors(name) : py::reinterpret_borrow<py::object>(PyExc_RuntimeError);
  PyErr_SetObject(type.ptr(), decoded(ascendc_last_error()).ptr());
  throw py::error_already_set();
}

// Calls a function of the runtime whose last parameter receives its output, and returns that output.
template <class Output, class Function, class... Arguments>
Output output_of(Function function, Arguments... arguments) {
  Output output{};
  check(function(arguments..., &output));
  return output;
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

// Throws py::error_already_set, which torch's dispatcher and every pybind11 extension pass on to Python unchanged.
inline void throw_error(AscendcStatus status) {
  const bool has_python_type = pending_error || error_class_of(status) != nullptr;
  if (!has_python_type || !Py_IsInitialized()) return;
  const py::gil_scoped_acquire gil;
  check(status);
}

inline int warn(const char* message) {
  if (!Py_IsInitialized()) return 0;
  const py::gil_scoped_acquire gil;
  try {
    py::module_::import("ascendc._user_code").attr("warn")(decoded(message), from_errors("CheckWarning"));
    return 0;
  } catch (const py::error_already_set& error) {
    pending_error = error;
    return 1;
  }
}

inline const char* script_site() {
  thread_local std::string site;
  if (!Py_IsInitialized()) return "";
  const py::gil_scoped_acquire gil;
  site = py::module_::import("ascendc._user_code").attr("script_site")().cast<std::string>();
  return site.c_str();
}

inline int is_interrupted() {
  if (!Py_IsInitialized()) return 0;
  if (syscall(SYS_gettid) != getpid()) return is_backward_interrupted();  // Only the main thread handles signals.
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() == 0) return 0;
  pending_error = py::error_already_set();
  return 1;
}

inline constexpr AscendcInterpreter kInterpreter{sizeof(AscendcInterpreter), &throw_error, &warn, &script_site,
                                                 &is_interrupted};

}  // namespace ascendc::python
