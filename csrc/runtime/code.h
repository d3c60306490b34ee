// Finds the program or library that holds an instruction.
#pragma once

#include <link.h>

#include <cstdint>

namespace ascendc::runtime {

// All the code of one loaded file.
struct LoadedCode {
  static LoadedCode around(const void* instruction) {
    const auto visit = [](dl_phdr_info* file, size_t, void* context) {
      LoadedCode& found = *static_cast<LoadedCode*>(context);
      for (const auto* segment = file->dlpi_phdr; segment != file->dlpi_phdr + file->dlpi_phnum; ++segment) {
        const uintptr_t begin = file->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD || found.begin - begin >= segment->p_memsz) continue;
        found = {begin, segment->p_memsz, file->dlpi_addr, *file->dlpi_name != 0 ? file->dlpi_name : "/proc/self/exe"};
        return 1;
      }
      return 0;
    };
    LoadedCode code{reinterpret_cast<uintptr_t>(instruction)};  // The search widens this empty range.
    dl_iterate_phdr(visit, &code);
    return code;
  }

  bool holds(const void* instruction) const { return reinterpret_cast<uintptr_t>(instruction) - begin < bytes; }

  // Whether these bytes are data of the same file, such as a kernel's constant array.
  bool has_data(const void* address, uint64_t size) const {
    const LoadedCode other = around(address);
    return other.holds(address) && other.load_address == load_address &&
           size <= other.begin + other.bytes - reinterpret_cast<uintptr_t>(address);
  }

  uintptr_t begin = 0, bytes = 0, load_address = 0;
  const char* path = "";
};

}  // namespace ascendc::runtime
