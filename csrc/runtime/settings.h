// The settings that come from environment variables and the processor. They are read once, on first use.
#pragma once

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <string>
#include <vector>

#include "ascendc/runtime.h"

namespace ascendc::runtime {

inline constexpr int kMaxDevices = 16;

enum class CudaMode { kAuto, kPlain, kScalar, kSpecialised };

struct Settings {
  const AscendcCoreProfile& vector_cores() const { return chip->cores[ASCENDC_VECTOR_CORE]; }

  const AscendcChip* chip;
  AscendcVariant variant;
  int device_count;
  bool waits_after_launch;
  CudaMode cuda_mode;
  std::string problem;  // Set if a variable held a bad value, in which case its default applies.
};

const Settings& settings();

// A layer above the runtime adds a function here, from a static initialiser, to read its own variables along with
// these. The function describes a bad value in `problem`, and must not call settings().
inline auto& settings_readers = *new std::vector<void (*)(std::string& problem)>();

// The value of an environment variable, or empty.
inline std::string environment(const char* variable) { return std::getenv(variable) ? std::getenv(variable) : ""; }

// The index of the variable's value among `names`. If it is unset, or is none of them, returns `fallback`.
int read_choice(const char* variable, const std::vector<std::string>& names, int fallback, std::string& problem);

// The rule for every on/off variable. Python's ascendc.config follows the same one.
inline bool read_switch(const char* variable) {
  std::string value = environment(variable);
  value.erase(0, value.find_first_not_of(" \t\n\v\f\r"));
  value.erase(value.find_last_not_of(" \t\n\v\f\r") + 1);
  for (char& letter : value) letter = std::tolower(static_cast<unsigned char>(letter));
  return !value.empty() && value != "0" && value != "false" && value != "no" && value != "off";
}

void check_device(int device);

}  // namespace ascendc::runtime
