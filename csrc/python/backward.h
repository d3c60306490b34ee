// Ctrl-C for a kernel in a backward pass. That runs on a thread of autograd's, while Python's main thread waits for it
// in C++ and handles no signal. Part of ascendc._runtime.
#pragma once

#include <pthread.h>
#include <pybind11/pybind11.h>
#include <signal.h>

#include <atomic>
#include <string_view>

namespace ascendc::python {

// Whether Ctrl-C came since the main thread last ran Python code. It sees only those after its first call.
inline bool is_backward_interrupted() {
  namespace py = pybind11;
  static std::atomic<PyOS_sighandler_t> pythons_handler{nullptr};
  static std::atomic<bool> has_come{false}, is_main_thread_away{false};

  char thread_name[16] = "";
  pthread_getname_np(pthread_self(), thread_name, sizeof(thread_name));
  if (std::string_view(thread_name).rfind("pt_autograd", 0) != 0) return false;
  const py::gil_scoped_acquire gil;
  const py::module_ signals = py::module_::import("signal");
  // A program with a handler of its own may want to finish its step.
  if (!signals.attr("getsignal")(SIGINT).is(signals.attr("default_int_handler"))) return false;
  if (is_main_thread_away.exchange(true)) return has_come;

  has_come = false;
  Py_AddPendingCall([](void*) { return is_main_thread_away = false, 0; }, nullptr);
  const PyOS_sighandler_t present = PyOS_getsig(SIGINT);
  if (pythons_handler == nullptr && present != SIG_DFL && present != SIG_IGN) pythons_handler = present;
  if (present != nullptr && present == pythons_handler)
    PyOS_setsig(SIGINT, [](int signal) { has_come = true, pythons_handler.load()(signal); });
  return false;
}

}  // namespace ascendc::python
