// Turns scalar mistakes that would end the process into faults. A kernel library is compiled with the two sanitizer
// checks that call these, and linked without the sanitizer's own runtime.
#pragma once

#include "host_core.h"

namespace ascendc::engine {

struct SanitizerSite {
  const char* file;
  uint32_t line;
};

[[noreturn]] inline void trap(const SanitizerSite& site, const char* mistake) {
  if (current_core == &no_core) __builtin_trap();
  const AscendcCore& core = current_core->hardware;
  __builtin_snprintf(core.fault, core.fault_capacity, "%s:%u: %s", site.file, site.line, mistake);
  escape();
}

void division_by_zero(const SanitizerSite* site) __asm__("__ubsan_handle_divrem_overflow");
__attribute__((weak, visibility("hidden"))) void division_by_zero(const SanitizerSite* site) {
  trap(*site, "integer division by zero. Check the tiling values that reach this line.");
}

void missing_return(const SanitizerSite* site) __asm__("__ubsan_handle_missing_return");
__attribute__((weak, visibility("hidden"))) void missing_return(const SanitizerSite* site) {
  trap(*site, "this function ended without returning a value. Add a return, or make it void.");
}

}  // namespace ascendc::engine
