// This op is defined in another folder, which also has the header.
#include "affine_share.h"

extern "C" __global__ __aicore__ void add_into(GM_ADDR x, GM_ADDR y, GM_ADDR x_ref, GM_ADDR workspace, GM_ADDR tiling) {
  GET_TILING_DATA(data, tiling);
  AffineShare<DTYPE_X_REF, true>(x, y, x_ref, data);
}
