// A runtime status as a Python exception.
#pragma once

#include <pybind11/pybind11.h>

#include "launch_error.h"

namespace ascendc {

inline void set_python_error(AscendcStatus status, const char* message) {
  namespace py = pybind11;
  const py::object type = status == ASCENDC_KERNEL_ERROR  ? py::module_::import("ascendc").attr("KernelError")
                          : status == ASCENDC_GRAPH_ERROR ? py::module_::import("ascendc").attr("GraphError")
                                                          : py::reinterpret_borrow<py::object>(PyExc_RuntimeError);
  // File names in the message need not be UTF-8.
  PyErr_SetObject(type.ptr(), py::bytes(message).attr("decode")("utf-8", "replace").ptr());
}

// Makes a failed launch in an extension raise what one from Python does.
inline bool translate_launch_errors() {
  pybind11::register_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const LaunchError& error) {
      set_python_error(error.status, error.what());
    }
  });
  return true;
}

}  // namespace ascendc
