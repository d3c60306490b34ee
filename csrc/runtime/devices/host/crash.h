// Turns a signal that a kernel caused into an error message.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "code.h"
#include "error.h"
#include "fiber.h"
#include "signals.h"

namespace ascendc::runtime::host {

// The "file:line" of the user's source that this instruction came from. Empty without debug information.
inline std::string source_of(const void* instruction, const LoadedCode& code) {
  const int file = open(code.path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return "";
  // addr2line comes with the compiler's linker. It gets the file by descriptor, so that no path passes through a shell.
  const std::string command = text("addr2line -i -e /proc/", getpid(), "/fd/", file, " ", std::hex,
                                   reinterpret_cast<uintptr_t>(instruction) - code.load_address, " 2>/dev/null");
  std::string found;
  if (FILE* const output = popen(command.c_str(), "re")) {
    // It prints a line for each function that is inlined at that address, innermost first.
    for (char buffer[4096]; found.empty() && std::fgets(buffer, sizeof(buffer), output) != nullptr;) {
      std::string line = buffer;
      line.resize(std::min({line.size(), line.find(" (discriminator"), line.find('\n')}));
      const bool is_sdk_header =
          std::filesystem::path(line).parent_path().filename() == "ascendc" && line.find("/csrc/") != line.npos;
      if (!line.empty() && line.back() != '?' && line.front() != '?' && !is_sdk_header) found = line;
    }
    pclose(output);
  }
  close(file);
  return found;
}

inline std::string cause_of(const Crash& crash, const Fiber& fiber, bool is_past_ub) {
  constexpr uintptr_t kNearNull = 1 << 20;
  switch (crash.signal) {
    case SIGFPE:
      return "an integer division was by zero, or of the lowest integer by -1. Check the values that reach it.";
    case SIGABRT:
      return "the kernel aborted, as a failed assert of <cassert> does. Check what it printed.";
    case SIGILL:
    case SIGTRAP:
      return "the kernel reached a trap or an invalid instruction. Check its traps and the returns of its functions.";
  }
  if (is_past_ub) {
    return "UB overflow: a raw pointer ran past the end of UB. Check its index, and that the buffers of InitBuffer add "
           "up to no more than UB. [ub-overflow]";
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

// `fiber` is the one that the kernel ran on, and `code` is the kernel's.
inline std::string describe_crash(const Crash& crash, const Fiber& fiber, const LoadedCode& code, bool is_past_ub) {
  const std::string cause = cause_of(crash, fiber, is_past_ub);
  if (!code.holds(crash.instruction)) return cause;
  const std::string site = source_of(crash.instruction, code);
  return site.empty() ? cause + " To see the line, build it with ASCENDC_DEBUG=1." : text(site, ": ", cause);
}

}  // namespace ascendc::runtime::host
