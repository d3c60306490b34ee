// The AscendC language, as an Atlas A2 (dav-2201) has it.
//
// Each call is an addressing pattern plus an element function, over the primitives in ascendc/core/primitives.h.
// The include path decides which engine's <ascendc/engine.h> runs them.
//
// Kernels say `using namespace AscendC` and define helpers of their own, so that namespace and the global one get the
// language's names and no others. Everything else lives under `ascendc`. No C library header that declares functions
// is included, because entry points have names like `exp` and `select`.
#pragma once

#include <ascendc/keywords.h>
#include <ascendc/tilings.h>

#include "ascendc/core/builtins.h"
#include "ascendc/core/cross_core.h"
#include "ascendc/core/data_copy.h"
#include "ascendc/core/debugging.h"
#include "ascendc/core/pipe.h"
#include "ascendc/core/queue.h"
#include "ascendc/core/sync.h"
#include "ascendc/core/tensor.h"
#include "ascendc/core/tiling.h"
#include "ascendc/cube/fixpipe.h"
#include "ascendc/cube/intrinsics.h"
#include "ascendc/cube/loads.h"
#include "ascendc/cube/mmad.h"
#include "ascendc/cube/unsupported.h"
#include "ascendc/library/broadcast.h"
#include "ascendc/library/math.h"
#include "ascendc/library/row_reduce.h"
#include "ascendc/library/softmax.h"
#include "ascendc/vector/cast.h"
#include "ascendc/vector/compare.h"
#include "ascendc/vector/elementwise.h"
#include "ascendc/vector/fill.h"
#include "ascendc/vector/gather.h"
#include "ascendc/vector/intrinsics.h"
#include "ascendc/vector/reduce.h"
#include "ascendc/vector/sort.h"
#include "ascendc/vector/tensor_operators.h"
#include "ascendc/vector/transpose.h"
