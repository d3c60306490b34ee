// The two kinds of core. A mixed kernel is built once for each, and each skips the calls that are the other's work.
#pragma once

#include <ascendc/engine.h>

// This marks code that gives a kind of core work. For a kernel that declares no task type, the compiler
// (targets/cube_half.py) looks for the marks in what it has built, and launches the kinds of core that it finds.
#ifdef __CUDACC_RTC__
#define ASCENDC_MARK_WORK(text) static_cast<void>(0)
#else
#define ASCENDC_MARK_WORK(text) asm(".pushsection .ascendc,\"MS\",%progbits,1; .asciz \"" text "\"; .popsection")
#endif

namespace ascendc::lang {

inline constexpr AscendcCoreKind kThisCore = ascendc_on_cube ? ASCENDC_CUBE_CORE : ASCENDC_VECTOR_CORE;
inline constexpr AscendcCoreKind kOtherCore = ascendc_on_cube ? ASCENDC_VECTOR_CORE : ASCENDC_CUBE_CORE;

ASCENDC_INLINE void mark_vector_work() {
  if constexpr (!ascendc_on_cube) ASCENDC_MARK_WORK("ascendc: vector work");
}

ASCENDC_INLINE void mark_cube_work() {
  if constexpr (ascendc_on_cube) ASCENDC_MARK_WORK("ascendc: cube work");
}

// For a call that needs the other kind of core. With none in the launch, the call's work would be lost.
ASCENDC_INLINE void require_other_core(Call call) {
  if (engine::cores_per_block(kOtherCore) != 0) return;
  engine::fault(call,
                "it needs a %s core, and this kernel is launched on %s cores alone. Start the entry with "
                "KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2).",
                kCoreNames[kOtherCore], kCoreNames[kThisCore]);
}

// Each returns whether this core skips a call of that unit.
ASCENDC_INLINE bool skips_vector_call(Call call) {
  if constexpr (ascendc_on_cube) require_other_core(call);
  return ascendc_on_cube;
}

ASCENDC_INLINE bool skips_cube_call(Call call) {
  mark_cube_work();
  if constexpr (!ascendc_on_cube) require_other_core(call);
  return !ascendc_on_cube;
}

// This core's index among the launch's cores of its kind, and their number.
ASCENDC_INLINE uint32_t core_index() {
  return engine::block_index() * engine::cores_per_block(kThisCore) + engine::sub_block_index();
}

ASCENDC_INLINE uint32_t core_count(AscendcCoreKind kind = kThisCore) {
  return engine::block_count() * engine::cores_per_block(kind);
}

}  // namespace ascendc::lang
