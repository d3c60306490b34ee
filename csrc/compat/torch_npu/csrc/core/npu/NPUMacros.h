// torch_npu's macros for visibility and for likely branches.
#pragma once

#include <c10/macros/Macros.h>

#define C10_NPU_API C10_EXPORT
#define TORCH_NPU_API C10_EXPORT
#define ASCEND_LIKELY(condition) C10_LIKELY(condition)
#define ASCEND_UNLIKELY(condition) C10_UNLIKELY(condition)
