// Marking launches of a capture as replaceable, and replacing them.
#pragma once

#include "recording.h"
#include "stream.h"

namespace ascendc::runtime {

void begin_task_group(Stream& stream);
AscendcTaskGroup end_task_group(Stream& stream);

// For work that an update could not replace. `work` begins the error's sentence.
void check_outside_task_group(Stream& stream, const char* work);

// An update is a capture of its own, whose nodes then take the places of the group's.
void begin_update(Stream& stream, const AscendcTaskGroup& group);
void end_update(Stream& stream);
void abandon_update(Stream& stream);

}  // namespace ascendc::runtime
