// The bandwidth limit: a copy with non-temporal stores. It is plain C++, launched as a kernel to use the same threads.
#include "kernel_operator.h"

typedef char Lanes __attribute__((vector_size(16)));

extern "C" __global__ __aicore__ void copy(GM_ADDR target, GM_ADDR source, uint64_t bytes) {
  const uint64_t count = bytes / sizeof(Lanes), block = AscendC::GetBlockIdx(), blocks = AscendC::GetBlockNum();
  Lanes* const to = reinterpret_cast<Lanes*>(target);
  const Lanes* const from = reinterpret_cast<const Lanes*>(source);
  for (uint64_t index = count * block / blocks; index < count * (block + 1) / blocks; ++index) {
#ifdef __AVX__
    __asm__("vmovntdq %1, %0" : "=m"(to[index]) : "x"(from[index]));
#else
    to[index] = from[index];
#endif
  }
}
