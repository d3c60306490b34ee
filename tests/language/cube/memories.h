// What the kernels of these tests share.
#pragma once

#include "kernel_operator.h"
using namespace AscendC;

template <class T>
GlobalTensor<T> Gm(GM_ADDR memory) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer((__gm__ T*)memory);
  return tensor;
}

struct Memories {
  template <TPosition position, class T>
  LocalTensor<T> Take(uint32_t bytes) {
    TBuf<position> buffer;
    pipe.InitBuffer(buffer, bytes);
    return buffer.template Get<T>();
  }

  TPipe pipe;
};
