#include "code.h"

#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "error.h"

namespace ascendc::runtime {
namespace {

struct LoadedCode {
  const void* instruction;
  CodeRange range{};
  uintptr_t base = 0;
  const char* path = nullptr;
};

LoadedCode find_code(const void* instruction) {
  LoadedCode result{instruction};
  const auto visit = [](dl_phdr_info* file, size_t, void* context) {
    LoadedCode& found = *static_cast<LoadedCode*>(context);
    for (const auto* segment = file->dlpi_phdr; segment != file->dlpi_phdr + file->dlpi_phnum; ++segment) {
      const CodeRange range{file->dlpi_addr + segment->p_vaddr, segment->p_memsz};
      if (segment->p_type != PT_LOAD || !range.holds(found.instruction)) continue;
      found = {found.instruction, range, file->dlpi_addr, *file->dlpi_name != 0 ? file->dlpi_name : "/proc/self/exe"};
      return 1;
    }
    return 0;
  };
  dl_iterate_phdr(visit, &result);
  return result;
}

}  // namespace

CodeRange CodeRange::around(const void* instruction) { return find_code(instruction).range; }

std::string source_of(const void* instruction) {
  const LoadedCode code = find_code(instruction);
  const int file = code.path != nullptr ? open(code.path, O_RDONLY | O_CLOEXEC) : -1;
  if (file < 0) return "";
  // addr2line comes with the compiler's linker. It gets the file by descriptor, so that no path passes through a shell.
  const std::string command = text("addr2line -i -e /proc/", getpid(), "/fd/", file, " ", std::hex,
                                   reinterpret_cast<uintptr_t>(instruction) - code.base, " 2>/dev/null");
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

}  // namespace ascendc::runtime
