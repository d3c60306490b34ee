// What the environment and the processor decide, read once.
#pragma once

#include <string>

#include "ascendc/runtime.h"

namespace ascendc::runtime {

inline constexpr int kMaxDevices = 16;

enum class CudaMode { kAuto, kPlain, kScalar, kSpecialised };

struct Settings {
  const AscendcChip* chip;
  AscendcVariant variant;
  int device_count;
  bool launches_block;
  CudaMode cuda_mode;
  AscendcCheckOptions check;
  std::string problem;  // Set if a variable held a bad value, in which case its default applies.
};

const Settings& settings();

void check_device(int device);

}  // namespace ascendc::runtime
