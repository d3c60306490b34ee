// Turns errors in scalar code, such as division by zero, into faults that name their line. Kernels are compiled with
// the UBSan checks that call these handlers, and linked without UBSan's own runtime.
#pragma once

#include "core.h"

namespace ascendc::engine {

struct SanitizerSite {
  const char* file;
  uint32_t line;
};

[[noreturn]] inline void trap(const SanitizerSite& site, const char* message) {
  if (!is_in_kernel()) __builtin_trap();
  const AscendcCore& core = current_core->hardware;
  __builtin_snprintf(core.fault, core.fault_capacity, "%s:%u: %s", site.file, site.line, message);
  escape();
}

void bad_division(const SanitizerSite* site, uintptr_t, uintptr_t divisor) __asm__("__ubsan_handle_divrem_overflow");
__attribute__((weak, visibility("hidden"))) void bad_division(const SanitizerSite* site, uintptr_t, uintptr_t divisor) {
  trap(*site, divisor == 0
                  ? "integer division by zero. Check the tiling values that reach this line."
                  : "integer division of the lowest number by -1 overflows. Check the values that reach this line.");
}

// Under some compilers the check for division overflow reports other overflows too. Kernels expect those to wrap.
#define ASCENDC_IGNORE_OVERFLOW(operation)                                   \
  void wrap_##operation() __asm__("__ubsan_handle_" #operation "_overflow"); \
  __attribute__((weak, visibility("hidden"))) void wrap_##operation() {}
ASCENDC_IGNORE_OVERFLOW(add)
ASCENDC_IGNORE_OVERFLOW(sub)
ASCENDC_IGNORE_OVERFLOW(mul)
ASCENDC_IGNORE_OVERFLOW(negate)
#undef ASCENDC_IGNORE_OVERFLOW

void missing_return(const SanitizerSite* site) __asm__("__ubsan_handle_missing_return");
__attribute__((weak, visibility("hidden"))) void missing_return(const SanitizerSite* site) {
  trap(*site, "this function ended without returning a value. Add a return, or make it void.");
}

}  // namespace ascendc::engine
