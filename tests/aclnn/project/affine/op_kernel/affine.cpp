#include "affine_share.h"

extern "C" __global__ __aicore__ void affine(GM_ADDR x, GM_ADDR bias, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
  GET_TILING_DATA(data, tiling);
  if (TILING_KEY_IS(1)) {
    AffineShare<DTYPE_X, false>(x, bias, y, data);
  } else if (TILING_KEY_IS(2)) {
    AffineShare<DTYPE_BIAS, true>(x, bias, y, data);
  }
}
