// Lets Ctrl-C end a long replay between two nodes.
#pragma once

#include <time.h>

#include "error.h"

namespace ascendc::runtime {

class Interrupts {
 public:
  // Cheap enough for every node: the host is asked only a few times a second.
  void poll(size_t nodes_done) {
    if (milliseconds() < next_poll_) return;
    const AscendcInterpreter* const host = ascendc_interpreter();
    if (host != nullptr && host->is_interrupted()) {
      fail(ASCENDC_ERROR, "The replay was interrupted after ", nodes_done, " nodes.");
    }
    next_poll_ = milliseconds() + kPeriod;
  }

 private:
  static constexpr int64_t kPeriod = 100;

  static int64_t milliseconds() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * int64_t{1000} + now.tv_nsec / 1000000;
  }

  int64_t next_poll_ = milliseconds() + kPeriod;
};

}  // namespace ascendc::runtime
