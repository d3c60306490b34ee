// Binds work for the launch point that is not an AscendC kernel: a C function, such as one of Inductor's kernels, or a
// callback into Python.
#pragma once

#include <cstring>
#include <deque>

#include "devices.h"

namespace ascendc::python {

using UsedTensor = std::tuple<std::string, uintptr_t, uint64_t, bool, bool>;  // Name, address, extent, read, written.

// The operands point to the names in `tensors`, which must outlive them.
inline std::vector<AscendcOperand> operands_from(const std::vector<UsedTensor>& tensors) {
  std::vector<AscendcOperand> operands;
  for (const auto& [name, address, bytes, is_read, is_written] : tensors) {
    const int use = (is_read ? ASCENDC_USE_READ : 0) | (is_written ? ASCENDC_USE_WRITE : 0);
    operands.push_back({name.c_str(), reinterpret_cast<const void*>(address), bytes, 0, ASCENDC_NOT_COPIED, use});
  }
  return operands;
}

class FunctionCall {
 public:
  // Each argument becomes one word: an int's value, a float's bits, or the address of a copy of some bytes.
  FunctionCall(uintptr_t entry, const py::list& arguments) : entry_(reinterpret_cast<Entry>(entry)) {
    for (const py::handle& argument : arguments) {
      if (PyBytes_Check(argument.ptr())) {
        words_.push_back(reinterpret_cast<uintptr_t>(copies_.emplace_back(argument.cast<std::string>()).data()));
      } else if (PyFloat_Check(argument.ptr())) {
        const double number = argument.cast<double>();
        std::memcpy(&words_.emplace_back(), &number, sizeof number);
      } else {
        words_.push_back(argument.cast<int64_t>());
      }
    }
  }

  static const char* run(void* context) {
    thread_local std::string error;
    const auto* call = static_cast<FunctionCall*>(context);
    try {
      if (call->entry_ != nullptr) call->entry_(call->words_.data());
      return nullptr;
    } catch (const std::exception& failure) {
      error = failure.what();
      return error.c_str();
    }
  }

  static void destroy(void* context) { delete static_cast<FunctionCall*>(context); }

 private:
  using Entry = void (*)(const uint64_t* words);

  Entry entry_;  // Null if the work was already given to CUDA, and the runtime only has to record it.
  std::vector<uint64_t> words_;
  std::deque<std::string> copies_;
};

inline void launch_function(int device, const char* name, uintptr_t entry, const py::list& arguments,
                            const std::vector<UsedTensor>& tensors, const char* scalars) {
  const std::vector<AscendcOperand> operands = operands_from(tensors);
  AscendcStream* stream = current_stream(device);
  auto* call = new FunctionCall(entry, arguments);
  const AscendcTask task{sizeof(task),    name,   &FunctionCall::run, &FunctionCall::destroy, call, operands.data(),
                         operands.size(), scalars};
  check_without_gil([&] { return ascendc_launch_task(stream, &task); });
}

// A callback's node holds only a number, and this Python function finds the callback by it. The garbage collector
// therefore sees every reference, and destroying a graph needs no GIL. The function is never released.
inline PyObject* callback_runner = nullptr;

// At exit, Python ends a daemon thread that wants the GIL by unwinding it, which would abort at the C boundary.
struct SleepIfUnwound {
  ~SleepIfUnwound() {
    while (!has_returned) pause();
  }

  bool has_returned = false;
};

// This uses Python's C API, since pybind11's destructors would run without the GIL during that unwinding.
inline const char* run_callback(void* number) {
  SleepIfUnwound guard;
  const PyGILState_STATE gil = PyGILState_Ensure();
  PyObject* const result = PyObject_CallFunction(callback_runner, "n", reinterpret_cast<Py_ssize_t>(number));
  if (result == nullptr) pending_error = py::error_already_set();
  Py_XDECREF(result);
  PyGILState_Release(gil);
  guard.has_returned = true;
  return result == nullptr ? "it raised an exception." : nullptr;
}

inline void launch_host_callback(uintptr_t stream, const char* name, uintptr_t number,
                                 const std::vector<UsedTensor>& tensors) {
  const std::vector<AscendcOperand> operands = operands_from(tensors);
  void* const context = reinterpret_cast<void*>(number);
  const AscendcTask task{sizeof(task),    name,   &run_callback, [](void*) {}, context, operands.data(),
                         operands.size(), nullptr};
  check(ascendc_launch_host_callback(stream_at(stream), &task));
}

inline void bind_tasks(py::module_& module) {
  module.def("launch_function", &launch_function);
  module.def("launch_host_callback", &launch_host_callback);
  module.def("set_callback_runner", [](py::function run) { callback_runner = run.release().ptr(); });
}

}  // namespace ascendc::python
