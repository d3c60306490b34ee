// The exact GELU. The maths library has only approximations.
#pragma once

#include "tiles.h"

namespace tiles {

// Overwrites x. Unlike 1 + erf, erfc keeps its precision far below zero.
__aicore__ inline void ExactGelu(const LocalTensor<float>& y, const LocalTensor<float>& x,
                                 const LocalTensor<float>& scratch, uint32_t count) {
  Muls(scratch, x, -0.70710678f, count);
  PipeBarrier<PIPE_V>();
  Erfc(y, scratch, count);
  Muls(x, x, 0.5f, count);
  PipeBarrier<PIPE_V>();
  Mul(y, y, x, count);
}

}  // namespace tiles
