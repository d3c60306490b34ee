// A plain C function as work for the launch point, such as a kernel of Inductor's. Part of ascendc._runtime.
#pragma once

#include <cstring>
#include <deque>
#include <vector>

#include "interpreter.h"

namespace ascendc::python {

class FunctionCall {
 public:
  // An int is a word as it is, a float gives its bits, and bytes give the address of a copy.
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

  Entry entry_;  // Null for work that only needs noting, since CUDA has it already.
  std::vector<uint64_t> words_;
  std::deque<std::string> copies_;
};

}  // namespace ascendc::python
