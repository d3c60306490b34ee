// The AscendC language, as an Atlas A2 (dav-2201) has it.
//
// Each call is an addressing pattern plus an element function, over the primitives in ascendc/primitives.h. The
// include path decides which engine's <ascendc/engine.h> runs them.
//
// Kernels say `using namespace AscendC` and define helpers of their own, so that namespace and the global one get the
// language's names and no others. Everything else lives under `ascendc`. No C library header that declares functions
// is included, because entry points have names like `exp` and `select`.
#pragma once

#include "ascendc/broadcast.h"
#include "ascendc/builtins.h"
#include "ascendc/cast.h"
#include "ascendc/compare.h"
#include "ascendc/cross_core.h"
#include "ascendc/cube.h"
#include "ascendc/data_copy.h"
#include "ascendc/debugging.h"
#include "ascendc/elementwise.h"
#include "ascendc/fill.h"
#include "ascendc/gather.h"
#include "ascendc/hints.h"
#include "ascendc/intrinsics.h"
#include "ascendc/keywords.h"
#include "ascendc/math_library.h"
#include "ascendc/pipe.h"
#include "ascendc/queue.h"
#include "ascendc/reduce.h"
#include "ascendc/row_reduce.h"
#include "ascendc/scalar_bits.h"
#include "ascendc/softmax.h"
#include "ascendc/sort.h"
#include "ascendc/sync.h"
#include "ascendc/tensor.h"
#include "ascendc/tensor_operators.h"
#include "ascendc/tiling.h"
#include "ascendc/transpose.h"
