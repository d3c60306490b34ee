/* The vendor runtime's devices, streams, events, memory and graphs. */
#pragma once

#include "rt/device.h"
#include "rt/event.h"
#include "rt/graph.h"
#include "rt/memory.h"
#include "rt/stream.h"
