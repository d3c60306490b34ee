// What csrc/extension needs of the aclnn layer.
#pragma once

#include <ascendc/runtime.h>

// Returns the symbol of the newest loaded project that defines it, or null.
extern "C" ASCENDC_API void* ascendc_aclnn_project_symbol(const char* name);
