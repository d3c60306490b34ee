// Computes one block's share of y = x * scale + bias.
#pragma once

#include "kernel_operator.h"

template <class T, bool has_bias>
__aicore__ inline void AffineShare(GM_ADDR x, GM_ADDR bias, GM_ADDR y, const TilingData& tiling) {
  using namespace AscendC;
  const uint32_t start = GetBlockIdx() * tiling.share, count = min(tiling.share, tiling.length - start);
  TPipe pipe;
  TBuf<TPosition::VECCALC> first, second;
  pipe.InitBuffer(first, tiling.share * sizeof(T));
  pipe.InitBuffer(second, tiling.share * sizeof(T));
  const LocalTensor<T> values = first.Get<T>(), terms = second.Get<T>();
  const auto at_start = [start](GM_ADDR address) {
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer((__gm__ T*)address + start);
    return tensor;
  };
  const DataCopyExtParams bytes{1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};
  DataCopyPad(values, at_start(x), bytes, DataCopyPadExtParams<T>{});
  if constexpr (has_bias) DataCopyPad(terms, at_start(bias), bytes, DataCopyPadExtParams<T>{});
  PipeBarrier<PIPE_ALL>();
  Muls(values, values, static_cast<T>(tiling.scale), count);
  if constexpr (has_bias) Add(values, values, terms, count);
  PipeBarrier<PIPE_ALL>();
  DataCopyPad(at_start(y), values, bytes);
}
