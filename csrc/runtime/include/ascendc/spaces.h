// The chip's memories, its pipes, and which pipe copies from one memory to another. These are the facts of an Atlas A2.
#pragma once

#include "kernel_abi.h"

// Each pipe runs its own instructions in order, and concurrently with the other pipes.
enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL, PIPE_FIX };

namespace ascendc::lang {

inline constexpr int kPipes = PIPE_FIX + 1;
inline constexpr const char* kPipeNames[kPipes] = {"S", "V", "M", "MTE1", "MTE2", "MTE3", "ALL", "FIX"};

inline constexpr const char* kCoreNames[ASCENDC_CORE_KINDS] = {"vector", "cube"};

struct SpaceInfo {
  const char* name;
  AscendcCoreKind owner;  // Each core of this kind has its own. ASCENDC_CORE_KINDS means that all cores share one.
};

// Indexed by AscendcSpace.
inline constexpr SpaceInfo kSpaces[] = {
    {"UB", ASCENDC_VECTOR_CORE},            // The unified buffer, which holds the vector unit's operands.
    {"L1", ASCENDC_CUBE_CORE},              // Matrices on their way to L0A and L0B.
    {"L0A", ASCENDC_CUBE_CORE},             // The left operand of a matrix product.
    {"L0B", ASCENDC_CUBE_CORE},             // The right operand.
    {"L0C", ASCENDC_CUBE_CORE},             // The accumulator.
    {"the bias table", ASCENDC_CUBE_CORE},  // A value for each column, from which a product may start.
    {"GM", ASCENDC_CORE_KINDS},             // Global memory, which holds the tensors.
};

// No copy runs on PIPE_ALL, so it can stand for a pair of spaces that the chip does not connect.
inline constexpr pipe_t kNoRoute = PIPE_ALL;

// The pipe that copies from the row's space to the column's.
// clang-format off
inline constexpr pipe_t kRoutes[ASCENDC_GM + 1][ASCENDC_GM + 1] = {
    //          UB         L1         L0A        L0B        L0C       Bias       GM
    /* UB   */ {PIPE_V,    kNoRoute,  kNoRoute,  kNoRoute,  kNoRoute, kNoRoute,  PIPE_MTE3},
    /* L1   */ {kNoRoute,  kNoRoute,  PIPE_MTE1, PIPE_MTE1, kNoRoute, PIPE_MTE1, PIPE_MTE3},
    /* L0A  */ {kNoRoute,  kNoRoute,  kNoRoute,  kNoRoute,  kNoRoute, kNoRoute,  kNoRoute},
    /* L0B  */ {kNoRoute,  kNoRoute,  kNoRoute,  kNoRoute,  kNoRoute, kNoRoute,  kNoRoute},
    /* L0C  */ {kNoRoute,  PIPE_FIX,  kNoRoute,  kNoRoute,  kNoRoute, kNoRoute,  PIPE_FIX},
    /* Bias */ {kNoRoute,  kNoRoute,  kNoRoute,  kNoRoute,  kNoRoute, kNoRoute,  kNoRoute},
    /* GM   */ {PIPE_MTE2, PIPE_MTE2, PIPE_MTE2, PIPE_MTE2, kNoRoute, kNoRoute,  kNoRoute},
};
// clang-format on

inline constexpr pipe_t kGmToUb = kRoutes[ASCENDC_GM][ASCENDC_UB], kUbToGm = kRoutes[ASCENDC_UB][ASCENDC_GM];

}  // namespace ascendc::lang
