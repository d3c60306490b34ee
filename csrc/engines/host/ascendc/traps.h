// Turns scalar mistakes into faults that name their line. A kernel library is compiled with the sanitizer
// checks that call these, and linked without the sanitizer's own runtime.
#pragma once

#include "core.h"

namespace ascendc::engine {

struct SanitizerSite {
  const char* file;
  uint32_t line;
};

[[noreturn]] inline void trap(const SanitizerSite& site, const char* mistake) {
  if (!is_in_kernel()) __builtin_trap();
  const AscendcCore& core = current_core->hardware;
  __builtin_snprintf(core.fault, core.fault_capacity, "%s:%u: %s", site.file, site.line, mistake);
  escape();
}

void bad_division(const SanitizerSite* site, uintptr_t, uintptr_t divisor) __asm__("__ubsan_handle_divrem_overflow");
__attribute__((weak, visibility("hidden"))) void bad_division(const SanitizerSite* site, uintptr_t, uintptr_t divisor) {
  trap(*site, divisor == 0
                  ? "integer division by zero. Check the tiling values that reach this line."
                  : "integer division of the lowest number by -1 overflows. Check the values that reach this line.");
}

// The check for that division reports other overflows too under some compilers. Those are meant to wrap.
#define ASCENDC_LET_WRAP(operation)                                          \
  void wrap_##operation() __asm__("__ubsan_handle_" #operation "_overflow"); \
  __attribute__((weak, visibility("hidden"))) void wrap_##operation() {}
ASCENDC_LET_WRAP(add)
ASCENDC_LET_WRAP(sub)
ASCENDC_LET_WRAP(mul)
ASCENDC_LET_WRAP(negate)
#undef ASCENDC_LET_WRAP

void missing_return(const SanitizerSite* site) __asm__("__ubsan_handle_missing_return");
__attribute__((weak, visibility("hidden"))) void missing_return(const SanitizerSite* site) {
  trap(*site, "this function ended without returning a value. Add a return, or make it void.");
}

}  // namespace ascendc::engine
