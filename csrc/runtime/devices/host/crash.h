// Words for a signal that a kernel caused.
#pragma once

#include <string>

#include "code.h"
#include "fiber.h"
#include "signals.h"

namespace ascendc::runtime {

// `fiber` is the one that the kernel ran on, and `code` is the kernel's.
std::string describe_crash(const Crash& crash, const Fiber& fiber, CodeRange code);

}  // namespace ascendc::runtime
