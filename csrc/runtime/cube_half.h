// Loads the library of cube code that a mixed kernel's build carries as data.
#pragma once

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <map>

#include "error.h"
#include "fork_safe_mutex.h"

namespace ascendc::runtime {

// Returns the entry of the kernel at that position of `half.kernels`. The library stays loaded, as graphs may hold it.
inline AscendcEntry load_cube_entry(const AscendcCubeHalf& half, size_t position) {
  static ForkSafeMutex mutex;
  static auto& loaded = *new std::map<const AscendcCubeHalf*, AscendcEntry (*)(size_t)>();
  const std::lock_guard lock(mutex);
  auto& entries = loaded[&half];
  if (entries != nullptr) return entries(position);

  // The file stays open, so that its name stays unique. That name has the process's id, so a debugger can open it too.
  const int file = memfd_create("ascendc-cube-half", MFD_CLOEXEC);
  if (file < 0 || write(file, half.library, half.library_bytes) != static_cast<ssize_t>(half.library_bytes))
    fail(ASCENDC_ERROR, "Cannot load a kernel's code for cube cores: ", std::strerror(errno), ".");
  const std::filesystem::path path = std::filesystem::canonical("/proc/self/fd") / std::to_string(file);
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const found = library != nullptr ? dlsym(library, "ascendc_cube_entries") : nullptr;
  if (found == nullptr) fail(ASCENDC_ERROR, "Cannot load a kernel's code for cube cores: ", dlerror());
  entries = reinterpret_cast<AscendcEntry (*)(size_t)>(found);
  return entries(position);
}

}  // namespace ascendc::runtime
