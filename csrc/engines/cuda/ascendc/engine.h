// The CUDA engine: the language's primitives on an NVIDIA GPU, with a thread block for each AI core.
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
