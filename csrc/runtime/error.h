#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

#include "ascendc/runtime.h"

namespace ascendc::runtime {

// Becomes a status and a message at the C boundary.
class Error : public std::runtime_error {
 public:
  Error(AscendcStatus status, const std::string& message) : std::runtime_error(message), status(status) {}
  const AscendcStatus status;
};

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

template <class... Parts>
[[noreturn]] void fail(AscendcStatus status, const Parts&... parts) {
  throw Error(status, text(parts...));
}

}  // namespace ascendc::runtime
