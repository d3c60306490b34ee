// y = min(x < 0 ? x * slope : x, ceiling)
//
// The build supplies LeakyClipTilingData, from the host's header, and DTYPE_X.
#include "kernel_operator.h"

using namespace AscendC;

template <class T, bool has_ceiling>
__aicore__ inline void Run(GM_ADDR x, GM_ADDR y, const LeakyClipTilingData& tiling) {
  GlobalTensor<T> input, output;
  input.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(x));
  output.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(y));

  TPipe pipe;
  TQue<TPosition::VECIN, 1> x_queue;
  TQue<TPosition::VECOUT, 1> y_queue;
  const int64_t tile = tiling.tile_length;
  pipe.InitBuffer(x_queue, 2, tile * sizeof(T));
  pipe.InitBuffer(y_queue, 2, tile * sizeof(T));

  for (int64_t offset = GetBlockIdx() * tile; offset < tiling.length; offset += GetBlockNum() * tile) {
    const uint32_t count = tiling.length - offset < tile ? tiling.length - offset : tile;
    const DataCopyExtParams burst{1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};

    LocalTensor<T> x_values = x_queue.AllocTensor<T>();
    DataCopyPad(x_values, input[offset], burst, DataCopyPadExtParams<T>());
    x_queue.EnQue(x_values);

    x_values = x_queue.DeQue<T>();
    LocalTensor<T> y_values = y_queue.AllocTensor<T>();
    LeakyRelu(y_values, x_values, static_cast<T>(tiling.slope), count);
    if constexpr (has_ceiling) {
      PipeBarrier<PIPE_V>();
      Mins(y_values, y_values, static_cast<T>(tiling.ceiling), count);
    }
    x_queue.FreeTensor(x_values);
    y_queue.EnQue(y_values);

    y_values = y_queue.DeQue<T>();
    DataCopyPad(output[offset], y_values, burst);
    y_queue.FreeTensor(y_values);
  }
}

extern "C" __global__ __aicore__ void leaky_clip(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
  GET_TILING_DATA(tiling_data, tiling);
  if (TILING_KEY_IS(1)) {
    Run<DTYPE_X, false>(x, y, tiling_data);
  } else if (TILING_KEY_IS(2)) {
    Run<DTYPE_X, true>(x, y, tiling_data);
  }
}
