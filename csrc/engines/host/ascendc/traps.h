// Turns errors in scalar code, such as division by zero, into faults that name their line. Kernels are compiled with
// the UBSan checks that call these handlers, and linked without UBSan's own runtime. Most divisions in a
// kernel's own code go through division.h instead.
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

// Starts the definition of a handler. The compiler has its own declaration of the symbol, so C++ needs another name.
#define ASCENDC_HANDLER(check, ...)                               \
  void on_##check(__VA_ARGS__) __asm__("__ubsan_handle_" #check); \
  __attribute__((weak, visibility("hidden"))) void on_##check(__VA_ARGS__)

ASCENDC_HANDLER(divrem_overflow, const SanitizerSite* site, uintptr_t, uintptr_t divisor) {
  trap(*site, divisor == 0
                  ? "integer division by zero. Check the tiling values that reach this line."
                  : "integer division of the lowest number by -1 overflows. Check the values that reach this line.");
}

// Under some compilers the check for division overflow reports other overflows too. Kernels expect those to wrap.
ASCENDC_HANDLER(add_overflow, void) {}
ASCENDC_HANDLER(sub_overflow, void) {}
ASCENDC_HANDLER(mul_overflow, void) {}
ASCENDC_HANDLER(negate_overflow, void) {}

ASCENDC_HANDLER(missing_return, const SanitizerSite* site) {
  trap(*site, "this function ended without returning a value. Add a return, or make it void.");
}
#undef ASCENDC_HANDLER

}  // namespace ascendc::engine
