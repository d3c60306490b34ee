// Questions for the interpreter that the runtime lives in. A stand-alone program has none.
#pragma once

#include <string>

#include "ascendc/runtime.h"

namespace ascendc::runtime {

// The "file:line" of the user's script, or empty. This takes the interpreter's lock, so hold none of the runtime's.
inline std::string script_site() { return ascendc_interpreter() ? ascendc_interpreter()->script_site() : ""; }

// Whether the user wants this thread's work to stop, as with Ctrl-C.
inline bool is_interrupted() { return ascendc_interpreter() && ascendc_interpreter()->is_interrupted(); }

}  // namespace ascendc::runtime
