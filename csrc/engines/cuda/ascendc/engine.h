// The CUDA engine: the language's primitives on an NVIDIA GPU, with a thread block for each AI core.
#pragma once

#include "cuda_copy.h"
#include "cuda_core.h"
#include "cuda_faults.h"
#include "cuda_permute.h"
#include "cuda_polling.h"
#include "cuda_repeats.h"
#include "cuda_vector.h"
#include "cuda_waiting.h"

#if ASCENDC_CUDA_IN_REGISTERS
#include "registers/engine.h"
#else
#include <ascendc/addressable_ub.h>
#endif
