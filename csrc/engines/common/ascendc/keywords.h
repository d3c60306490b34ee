// AscendC's extensions to C++, and the macros that describe the target.
#pragma once

#include <ascendc/call.h>
#include <ascendc/kernel_abi.h>

// The source rewriter finds entry points by this attribute.
#define __global__ __attribute__((visibility("hidden"), unused))
#define __aicore__
#define __vector__
#define __host_aicore__
#define __forceinline__ inline __attribute__((always_inline))

// Every memory is in the one C++ address space, so the qualifiers expand to nothing.
#define __gm__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define GM_ADDR __gm__ uint8_t*

#ifndef __CCE_AICORE__
#define __CCE_AICORE__ 220
#endif
#ifndef __NPU_ARCH__
#define __NPU_ARCH__ 2201
#endif

// A source is compiled for one kind of core, given as an AscendcCoreKind: 0 for a vector core, or 1 for a cube core.
#ifndef ASCENDC_CORE_KIND
#define ASCENDC_CORE_KIND 0
#endif
#if ASCENDC_CORE_KIND == 0
#define __DAV_C220_VEC__ 1
#else
#define __DAV_C220_CUBE__ 1
#endif
inline constexpr bool ascendc_on_cube = ASCENDC_CORE_KIND == ASCENDC_CUBE_CORE;

#define ASCEND_IS_AIV constexpr(!ascendc_on_cube)
#define ASCEND_IS_AIC constexpr(ascendc_on_cube)
#define ASCEND_IS_NOT_AIV ASCEND_IS_AIC
#define ASCEND_IS_NOT_AIC ASCEND_IS_AIV

// The compiler (frontend/task_types.py) reads this marker after preprocessing.
#define KERNEL_TASK_TYPE_DEFAULT(type) \
  static_assert(::ascendc::lang::ascendc_task_type(::ascendc::lang::TaskType::type))

// The template head of a converting constructor that accepts only some types. NVRTC gets `requires`, because with
// enable_if it reports the constructor's line as the site of the call.
#ifdef __CUDACC_RTC__
#define ASCENDC_FROM(T, ...) \
  template <class T>         \
    requires(__VA_ARGS__)
#else
#define ASCENDC_FROM(T, ...) template <class T, class = std::enable_if_t<__VA_ARGS__>>
#endif

namespace ascendc::lang {

enum class TaskType {
  KERNEL_TYPE_AIV_ONLY,
  KERNEL_TYPE_MIX_AIV_1_0,
  KERNEL_TYPE_AIC_ONLY,
  KERNEL_TYPE_MIX_AIC_1_0,
  KERNEL_TYPE_MIX_AIC_1_1,
  KERNEL_TYPE_MIX_AIC_1_2,
};

constexpr bool ascendc_task_type(TaskType, uint64_t /*key*/ = 0) { return true; }

}  // namespace ascendc::lang
