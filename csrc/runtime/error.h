// Errors are exceptions inside the runtime. At the C boundary they become a status and a message. The
// interpreter, if there is one, supplies the line that an error names and tells when the user has pressed Ctrl-C.
#pragma once

#include <cstring>
#include <sstream>
#include <stdexcept>
#include <string>

#include "ascendc/runtime.h"

namespace ascendc::runtime {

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

// The "file:line" of the user's script, or empty. This takes the interpreter's lock, so hold none of the runtime's.
inline std::string script_site() { return ascendc_interpreter() ? ascendc_interpreter()->script_site() : ""; }

// Whether the user wants this thread's work to stop, as with Ctrl-C.
inline bool is_interrupted() { return ascendc_interpreter() && ascendc_interpreter()->is_interrupted(); }

// Runs the body of a C function, which no exception may leave.
template <class Action>
AscendcStatus guarded(Action action) noexcept try {
  action();
  return ASCENDC_OK;
} catch (const Error& error) {
  return ascendc_set_error(error.status, error.what());
} catch (const std::exception& error) {
  return ascendc_set_error(ASCENDC_ERROR, error.what());
}

// Copies a caller's struct that starts with its size. Fields that were added after the caller was built are 0.
template <class Struct>
Struct read_sized(const Struct* given, size_t smallest_size) {
  if (given->size == sizeof(Struct)) return *given;
  if (given->size < smallest_size || given->size > sizeof(Struct)) {
    fail(ASCENDC_ERROR, "The AscendC runtime was passed a struct whose `size` is ", given->size, ", not ",
         sizeof(Struct),
         ". Set that field to the struct's sizeof. Rebuild the code if it was built for another version.");
  }
  Struct copy{};
  std::memcpy(&copy, given, given->size);
  return copy;
}

}  // namespace ascendc::runtime
