#include "crash.h"

#include "error.h"

namespace ascendc::runtime::host {
namespace {

constexpr uintptr_t kNearNull = 1 << 20;

std::string cause_of(const Crash& crash, const Fiber& fiber) {
  switch (crash.signal) {
    case SIGFPE:
      return "an integer division was by zero, or of the lowest integer by -1. Check the values that reach it.";
    case SIGABRT:
      return "the kernel aborted, as a failed assert of <cassert> does. Check what it printed.";
    case SIGILL:
    case SIGTRAP:
      return "the kernel reached a trap or an invalid instruction. Check its traps and the returns of its functions.";
  }
  if (fiber.is_below_stack(crash.address)) {
    return text("the kernel overflowed its stack of ", Fiber::kStackBytes >> 20,
                " MiB, and the chip's is far smaller. Keep large arrays in UB or a workspace, and end any recursion.");
  }
  if (fiber.is_above_stack(crash.address)) return "the kernel ran past the end of a local array. Check its indices.";
  // The system also reports address 0 for an address that no process can have, hence "null or invalid".
  const bool is_near_null = reinterpret_cast<uintptr_t>(crash.address) < kNearNull;
  return text("the kernel used a raw pointer that is ",
              is_near_null ? "null or invalid. An empty tensor, or None, arrives as a null pointer"
                           : text("invalid (", crash.address, ")"),
              ". Check its pointers and the indices of its arrays.");
}

}  // namespace

std::string describe_crash(const Crash& crash, const Fiber& fiber, CodeRange code) {
  const std::string cause = cause_of(crash, fiber);
  if (!code.holds(crash.instruction)) return cause;
  const std::string site = source_of(crash.instruction);
  return site.empty() ? cause + " To see the line, build it with ASCENDC_DEBUG=1." : text(site, ": ", cause);
}

}  // namespace ascendc::runtime::host
