// The cuda engine: the language's primitives on an NVIDIA GPU, with one CUDA block for each AI core. NVRTC compiles
// these headers with each kernel, in one of the modes that threads.h describes. Start reading there.
#pragma once

#include "copy.h"
#include "matrices/multiply.h"
#include "permute.h"
#include "vector.h"
#include "waiting.h"

#if ASCENDC_CUDA_ANALYSES_LAYOUT
#include "registers/layout_analysis.h"
#elif ASCENDC_CUDA_IN_REGISTERS
#include "registers/copy.h"
#include "registers/vector.h"
#endif

template <>
struct std::numeric_limits<float> : ascendc::lang::FloatLimits<float, 24> {};

template <>
struct std::numeric_limits<double> : ascendc::lang::FloatLimits<double, 53> {};
