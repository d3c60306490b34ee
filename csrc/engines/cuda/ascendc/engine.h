// The cuda engine: the language's primitives on an NVIDIA GPU, with one CUDA block for each AI core. NVRTC compiles
// these headers with each kernel, in one of the modes that threads.h describes. Start reading there.
#pragma once

#include "copy.h"
#include "core.h"
#include "faults.h"
#include "permute.h"
#include "polling.h"
#include "repeats.h"
#include "vector.h"
#include "waiting.h"

#if ASCENDC_CUDA_IN_REGISTERS
#include "registers/engine.h"
#endif
