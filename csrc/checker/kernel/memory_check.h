// All that the checker knows about one of a core's own memories.
#pragma once

#include "float_types.h"
#include "launch_check.h"
#include "local_races.h"
#include "shadow_memory.h"

namespace ascendc::checker {

struct MemoryCheck {
  MemoryCheck(LaunchCheck& launch, Pipes& pipes, AscendcSpace space, AscendcLocalMemory memory)
      : start(memory.start),
        bytes(memory.bytes),
        buffers(launch.reporter, pipes, space, bytes),
        races(launch.reporter, pipes, buffers),
        shadow(space, start, bytes),
        float_types(launch.reporter, launch.arguments) {}

  uint8_t* const start;
  const uint32_t bytes;
  Buffers buffers;
  LocalRaces races;
  ShadowMemory shadow;
  FloatTypes float_types;
};

}  // namespace ascendc::checker
