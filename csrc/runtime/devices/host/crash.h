// Turns a signal that a kernel caused into an error message.
#pragma once

#include <string>

#include "code.h"
#include "fiber.h"
#include "signals.h"

namespace ascendc::runtime::host {

// `fiber` is the one that the kernel ran on, and `code` is the kernel's.
std::string describe_crash(const Crash& crash, const Fiber& fiber, CodeRange code);

}  // namespace ascendc::runtime::host
