// The checker, as an observer of the runtime. It applies the rules about whole nodes, ops and graphs, and hands each
// kernel to a LaunchCheck.
#pragma once

#include "observer.h"

namespace ascendc::checker {

runtime::Observer& observer();

}  // namespace ascendc::checker
