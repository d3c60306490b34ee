// Maps an instruction's address to the loaded library, and the source line, that it came from.
#pragma once

#include <cstdint>
#include <string>

namespace ascendc::runtime {

struct CodeRange {
  // All the code of the program or library that holds this instruction.
  static CodeRange around(const void* instruction);

  bool holds(const void* instruction) const { return reinterpret_cast<uintptr_t>(instruction) - begin < bytes; }

  uintptr_t begin = 0, bytes = 0;
};

// The "file:line" of the user's source that this instruction came from. Empty without debug information.
std::string source_of(const void* instruction);

}  // namespace ascendc::runtime
