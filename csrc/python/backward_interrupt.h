// Lets Ctrl-C stop a kernel in a backward pass. The pass runs on one of autograd's threads, while Python's main thread
// waits in C++ and so handles no signal.
#pragma once

#include <pthread.h>
#include <pybind11/pybind11.h>
#include <signal.h>

#include <atomic>
#include <string_view>

namespace ascendc::python {

// Whether Ctrl-C was pressed since the main thread last ran Python code. The first call installs the signal handler,
// so an earlier press is missed.
inline bool is_backward_interrupted() {
  namespace py = pybind11;
  static std::atomic<PyOS_sighandler_t> python_handler{nullptr};
  static std::atomic<bool> got_sigint{false}, is_main_thread_blocked{false};

  char thread_name[16] = "";
  pthread_getname_np(pthread_self(), thread_name, sizeof(thread_name));
  if (std::string_view(thread_name).rfind("pt_autograd", 0) != 0) return false;
  const py::gil_scoped_acquire gil;
  const py::module_ signals = py::module_::import("signal");
  // A program with a handler of its own may want to finish its step.
  if (!signals.attr("getsignal")(SIGINT).is(signals.attr("default_int_handler"))) return false;
  if (is_main_thread_blocked.exchange(true)) return got_sigint;

  got_sigint = false;
  Py_AddPendingCall([](void*) { return is_main_thread_blocked = false, 0; }, nullptr);
  const PyOS_sighandler_t installed = PyOS_getsig(SIGINT);
  if (python_handler == nullptr && installed != SIG_DFL && installed != SIG_IGN) python_handler = installed;
  if (installed != nullptr && installed == python_handler)
    PyOS_setsig(SIGINT, [](int signal) { got_sigint = true, python_handler.load()(signal); });
  return false;
}

}  // namespace ascendc::python
