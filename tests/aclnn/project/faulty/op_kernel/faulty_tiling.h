// A plain struct, which both halves include.
#pragma once

#include <cstdint>

#include "kernel_tiling/kernel_tiling.h"

struct FaultyTiling {
  uint32_t writes_input, workspace_index, outputs;
};
