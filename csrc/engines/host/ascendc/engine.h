// The host engine: the language's primitives on a CPU. A block runs on one thread, UB is ordinary memory, and vector
// calls are loops that the compiler vectorises. Large launches also use streaming.h and deferred_copies.h.
#pragma once

#include "copy.h"
#include "core.h"
#include "matrices.h"
#include "permute.h"
#include "repeats.h"
#include "vector.h"
