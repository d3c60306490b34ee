// What a kernel may touch beyond its operands.
#pragma once

#include "ascendc/runtime.h"

namespace ascendc::runtime {

// AscendcCore::judge_access.
const char* judge_access(const AscendcCore* core, const void* address, uint64_t bytes, int is_write);

bool set_strict_writes(bool on);

}  // namespace ascendc::runtime
