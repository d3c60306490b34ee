// A runtime status as a C++ exception, for host code.
#pragma once

#include <exception>

#include "runtime.h"

namespace ascendc {

// Not a std::runtime_error, since every kernel includes this and <string> is slow to compile.
class ASCENDC_API LaunchError : public std::exception {
 public:
  explicit LaunchError(AscendcStatus status) : status(status) {
    __builtin_snprintf(message_, sizeof(message_), "%s", ascendc_last_error());
  }

  const char* what() const noexcept override { return message_; }

  const AscendcStatus status;

 private:
  char message_[4096];
};

inline void throw_if_failed(AscendcStatus status) {
  if (status == ASCENDC_OK) return;
  if (const AscendcInterpreter* interpreter = ascendc_interpreter()) interpreter->throw_error(status);
  throw LaunchError(status);
}

}  // namespace ascendc
