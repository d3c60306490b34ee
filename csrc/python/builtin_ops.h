// Hands the calls of built-in aclnn ops to Python, on whichever thread makes them.
#pragma once

#include <ascendc/aclnn.h>

#include "tasks.h"

namespace ascendc::python {

// These two functions are never released.
inline PyObject *builtin_finder = nullptr, *builtin_runner = nullptr;

inline py::list builtin_arguments(const AscendcValue* values, size_t count);

template <class Element>
py::object list_at(const void* first, size_t count) {
  return py::cast(std::vector<Element>(static_cast<const Element*>(first), static_cast<const Element*>(first) + count));
}

inline py::object contents_of(const AscendcValue& value) {
  const auto address = reinterpret_cast<uintptr_t>(value.data);
  const bool is_real = value.dtype == ACL_FLOAT || value.dtype == ACL_DOUBLE;
  // clang-format off
  switch (value.kind) {
    case ASCENDC_VALUE_TENSOR:
      return py::make_tuple(value.dtype, address, list_at<int64_t>(value.sizes, value.count),
                            list_at<int64_t>(value.strides, value.count));
    case ASCENDC_VALUE_INT: return py::int_(value.integer);
    case ASCENDC_VALUE_FLOAT: return py::float_(value.real);
    case ASCENDC_VALUE_BOOL: return py::bool_(value.integer != 0);
    case ASCENDC_VALUE_SCALAR:
      if (value.dtype == ACL_BOOL) return py::bool_(value.integer != 0);
      return is_real ? py::object(py::float_(value.real)) : py::int_(value.integer);
    case ASCENDC_VALUE_STRING: return decoded(static_cast<const char*>(value.data));
    case ASCENDC_VALUE_INT_ARRAY: return list_at<int64_t>(value.data, value.count);
    case ASCENDC_VALUE_FLOAT_ARRAY: return list_at<float>(value.data, value.count);
    case ASCENDC_VALUE_BOOL_ARRAY: return list_at<bool>(value.data, value.count);
    case ASCENDC_VALUE_LIST: return builtin_arguments(static_cast<const AscendcValue*>(value.data), value.count);
    default: return py::none();
  }
  // clang-format on
}

// Each is a pair of its AscendcValueKind and its contents.
inline py::list builtin_arguments(const AscendcValue* values, size_t count) {
  py::list arguments;
  for (size_t index = 0; index < count; ++index)
    arguments.append(py::make_tuple(static_cast<int>(values[index].kind), contents_of(values[index])));
  return arguments;
}

// Turns the raised exception into the runtime's last error, since a binding may only ever print that.
inline AscendcStatus status_of_raised_error() {
  const py::error_already_set error;
  AscendcStatus found = ASCENDC_ERROR;
  for (const AscendcStatus status :
       {ASCENDC_KERNEL_ERROR, ASCENDC_GRAPH_ERROR, ASCENDC_CAPTURE_REFUSED, ASCENDC_BUILD_ERROR}) {
    if (error.matches(from_errors(error_class_of(status)))) found = status;
  }
  if (error.matches(py::module_::import("torch").attr("OutOfMemoryError"))) found = ASCENDC_OUT_OF_MEMORY;
  if (!error.matches(PyExc_RuntimeError)) pending_error = error;  // No status stands for it, as for Ctrl-C.
  return ascendc_set_error(found,
                           py::str(error.value()).attr("encode")("utf-8", "replace").cast<std::string>().c_str());
}

// `make_arguments` returns a tuple. No pybind11 object is alive during the call, for the reason that run_callback
// gives.
template <class MakeArguments>
AscendcStatus call_for_builtin(PyObject* function, MakeArguments make_arguments, bool& is_true) {
  if (!Py_IsInitialized()) return ascendc_set_error(ASCENDC_ERROR, "A built-in op cannot run after Python has ended.");
  SleepIfUnwound guard;
  const PyGILState_STATE gil = PyGILState_Ensure();
  AscendcStatus status = ASCENDC_OK;
  try {
    PyObject* const arguments = make_arguments().release().ptr();
    PyObject* const result = PyObject_CallObject(function, arguments);
    if (result == nullptr) status = status_of_raised_error();
    is_true = result == Py_True;
    Py_XDECREF(result);
    Py_DECREF(arguments);
  } catch (const std::exception& error) {
    status = ascendc_set_error(ASCENDC_ERROR, error.what());
  }
  PyGILState_Release(gil);
  guard.has_returned = true;
  return status;
}

inline int has_builtin(const char* name) {
  bool is_found = false;
  call_for_builtin(builtin_finder, [&] { return py::make_tuple(decoded(name)); }, is_found);
  return is_found;
}

inline AscendcStatus run_builtin(const char* name, const AscendcValue* values, size_t count, AscendcStream* stream) {
  const int device = ascendc_stream_device(stream);
  AscendcStream* previous;
  if (const AscendcStatus status = ascendc_current_stream(device, &previous); status != ASCENDC_OK) return status;
  ascendc_set_current_stream(stream);
  const bool is_captured = ascendc_stream_capture_id(stream) != 0;
  bool unused;
  const AscendcStatus status = call_for_builtin(
      builtin_runner, [&] { return py::make_tuple(name, builtin_arguments(values, count), device, is_captured); },
      unused);
  ascendc_set_current_stream(previous);
  return status;
}

inline void bind_builtin_ops(py::module_& module) {
  module.def("set_builtin_ops", [](py::function has, py::function run) {
    static constexpr AscendcBuiltinOps kOps{sizeof(AscendcBuiltinOps), &has_builtin, &run_builtin};
    builtin_finder = has.release().ptr();
    builtin_runner = run.release().ptr();
    ascendc_aclnn_set_builtin_ops(&kOps);
  });
}

}  // namespace ascendc::python
