// The build error for using the cube unit.
#pragma once

#include <ascendc/numbers.h>

// A statement in a function template that fails the build with `message` if a kernel uses that function. Each message
// has its own `id`. The remaining arguments are types that depend on the template's parameters.
//
// The error attribute fires only if code is generated for the call, so an inline helper that nobody calls may hold one.
// A cube core's view of a source is only parsed, and NVRTC sees only kernels that the host's compiler has accepted.
#if defined(__CUDACC_RTC__)
#define ASCENDC_REFUSE(id, message, ...) static_cast<void>(0)
#elif ASCENDC_CORE_KIND == 0
#define ASCENDC_REFUSE(id, message, ...)                      \
  __attribute__((error(message))) void ascendc_refuse_##id(); \
  ascendc_refuse_##id()
#else
#define ASCENDC_REFUSE(id, message, ...) static_assert(::ascendc::lang::kNever<__VA_ARGS__>, message)
#endif

#define ASCENDC_NEEDS_CUBE(name, ...) \
  ASCENDC_REFUSE(name, #name " needs the cube unit, which this SDK does not support.", __VA_ARGS__)
