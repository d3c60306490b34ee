// Makes a bad division or a missing return in host code an error that names its line, on every processor. The SDK
// builds host code with the UBSan checks that call these handlers, and links it without UBSan's own runtime.
#pragma once

#include <ascendc/op_host_abi.h>

namespace ascendc {
namespace op_host {

struct SanitizerSite {
  const char* file;
  uint32_t line;
};

[[noreturn]] inline void trap(const SanitizerSite& site, const char* message) {
  char reason[4400];
  __builtin_snprintf(reason, sizeof(reason), "%s:%u: %s", site.file, site.line, message);
  ascendc_host_abort(reason);
}

// The compiler has its own declarations of these symbols, so C++ needs other names for them.
void on_division(const SanitizerSite* site) __asm__("__ubsan_handle_divrem_overflow");
__attribute__((weak, visibility("hidden"))) void on_division(const SanitizerSite* site) {
  trap(*site, "integer division by zero. Check the sizes and attributes that reach this line.");
}

void on_missing_return(const SanitizerSite* site) __asm__("__ubsan_handle_missing_return");
__attribute__((weak, visibility("hidden"))) void on_missing_return(const SanitizerSite* site) {
  trap(*site, "this function ended without returning a value. Add a return, or make it void.");
}

}  // namespace op_host
}  // namespace ascendc
