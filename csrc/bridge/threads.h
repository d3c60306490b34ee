// Keeps tiny CPU kernels on one thread.
#pragma once

#include <ATen/Parallel.h>

extern "C" void omp_set_num_threads(int) __attribute__((weak));  // torch's own OpenMP, if it has one.

namespace ascendc::bridge {

// An op with no inputs, such as arange, is never tiny, because its result may be of any size.
inline bool is_tiny(int64_t input_elements) { return input_elements > 0 && input_elements < 4096; }

// Some CPU kernels wake every thread for a handful of rows, which costs several times what the work does. Eager calls
// and replays follow the same rule, so that reductions add in the same order in both.
class OneThreadIf {
 public:
  explicit OneThreadIf(bool is_tiny) : threads_(is_tiny && omp_set_num_threads != nullptr ? at::get_num_threads() : 1) {
    if (threads_ > 1) omp_set_num_threads(1);
  }

  OneThreadIf(const OneThreadIf&) = delete;

  ~OneThreadIf() {
    if (threads_ > 1) omp_set_num_threads(threads_);
  }

 private:
  const int threads_;
};

}  // namespace ascendc::bridge
