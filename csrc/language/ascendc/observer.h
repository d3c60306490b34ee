// Every primitive reports here before it acts. A build that defines ASCENDC_OBSERVER as a header's name gets that
// header's versions of these functions.
#pragma once

#include "call.h"

#ifdef ASCENDC_OBSERVER
#include ASCENDC_OBSERVER
#else
namespace ascendc::observer {

inline constexpr bool kIsPresent = false;

// A UB address is an offset, and a GM address a pointer.
ASCENDC_INLINE void access(lang::Call, pipe_t, lang::Space, lang::Use, uint64_t /*address*/, lang::Extent) {}
ASCENDC_INLINE void limit(lang::Call, const char* /*field*/, uint64_t /*value*/, uint64_t /*largest*/) {}
ASCENDC_INLINE void sync(lang::Call, lang::SyncStep, pipe_t /*from*/, pipe_t /*to*/, int /*event*/) {}
ASCENDC_INLINE void buffer(lang::Call, lang::BufferStep, pipe_t /*producer*/, pipe_t /*consumer*/, uint32_t /*address*/,
                           uint32_t /*bytes*/) {}

}  // namespace ascendc::observer
#endif
