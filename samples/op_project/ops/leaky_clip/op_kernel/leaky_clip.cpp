// y = min(x < 0 ? x * slope : x, ceiling)
//
// The build defines LeakyClipTilingData, from the header in op_host/, and DTYPE_X, which is the element type of x.
#include "kernel_operator.h"

using namespace AscendC;

template <class T, bool has_ceiling>
__aicore__ inline void Run(GM_ADDR x, GM_ADDR y, const LeakyClipTilingData& tiling) {
  const int64_t start = GetBlockIdx() * tiling.block_length;
  const int64_t length = GetBlockIdx() + 1 == GetBlockNum() ? tiling.tail_length : tiling.block_length;
  GlobalTensor<T> input, output;
  input.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(x) + start, length);
  output.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(y) + start, length);

  TPipe pipe;
  TQue<TPosition::VECIN, 1> x_queue;
  TQue<TPosition::VECOUT, 1> y_queue;
  const int64_t tile = tiling.tile_length;
  pipe.InitBuffer(x_queue, 2, tile * sizeof(T));
  pipe.InitBuffer(y_queue, 2, tile * sizeof(T));

  for (int64_t offset = 0; offset < length; offset += tile) {
    const uint32_t count = length - offset < tile ? length - offset : tile;  // The last tile may be shorter.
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

// The tiling function picks the key. Each key is built on its own, so the test costs nothing at run time.
extern "C" __global__ __aicore__ void leaky_clip(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
  GET_TILING_DATA(tiling_data, tiling);
  if (TILING_KEY_IS(1)) {
    Run<DTYPE_X, false>(x, y, tiling_data);
  } else if (TILING_KEY_IS(2)) {
    Run<DTYPE_X, true>(x, y, tiling_data);
  }
}
