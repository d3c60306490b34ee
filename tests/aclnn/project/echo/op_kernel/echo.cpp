#include "kernel_operator.h"

extern "C" __global__ __aicore__ void echo(GM_ADDR unused, GM_ADDR x, GM_ADDR lengths, GM_ADDR seen, GM_ADDR scaled,
                                           GM_ADDR workspace, GM_ADDR tiling) {
  GET_TILING_DATA(data, tiling);
  AscendC::GlobalTensor<int64_t> values, target;
  values.SetGlobalBuffer((__gm__ int64_t*)lengths);
  target.SetGlobalBuffer((__gm__ int64_t*)seen);
  target.SetValue(0, data.count);
  target.SetValue(1, data.flag);
  target.SetValue(2, data.lists.letter);
  target.SetValue(3, data.lists.sizes[1]);
  target.SetValue(4, data.matrix.srcWidth);
  target.SetValue(5, data.cores);
  target.SetValue(6, data.first_length);
  target.SetValue(7, lengths == nullptr ? -1 : values.GetValue(1));
  target.SetValue(8, unused == nullptr && workspace != nullptr);
#if ORIG_DTYPE_X == DT_INT32
  target.SetValue(9, 32);
#else
  target.SetValue(9, 0);
#endif
  AscendC::GlobalTensor<DTYPE_SCALED> result;
  result.SetGlobalBuffer((__gm__ DTYPE_SCALED*)scaled);
  result.SetValue(0, static_cast<DTYPE_SCALED>(4 * data.lists.weight));
}
