import pytest
import torch

import ascendc
from ascendc.compiler.toolkit import driver

HELPERS = """
#include "kernel_operator.h"
using namespace AscendC;
template <class T> __aicore__ inline void Multiply() { LocalTensor<T> a; Mmad(a, a, a, MmadParams()); }
template <int kCore> __aicore__ inline void Work() { if constexpr (kCore == AIC) Multiply<half>(); }
"""
MIXED = {
    "macro": "if ASCEND_IS_AIC { Multiply<half>(); }",
    "else": "if ASCEND_IS_AIV { *out = 1; } else Multiply<half>();",
    "plain if": "if (g_coreType == AIC) { Multiply<half>(); }",
    "template argument": "Work<g_coreType>();",
    "ifdef": "\n#ifdef __DAV_C220_CUBE__\nmad(out, out, out, 16, 16, 16);\n#endif\n",
    "ifndef": "\n#ifndef __DAV_C220_VEC__\nTBuf<TPosition::A1> staged; TPipe().InitBuffer(staged, 32);\n#endif\n",
    "header": '\n#ifdef __DAV_C220_CUBE__\n#include "vendors_gemm.h"\n#endif\n',
    "store": "if ASCEND_IS_AIC { out[1] = 2; return; }",
    "store in else": "if (g_coreType == AscendC::AIV) {} else *out = 2;",
    "store in ifdef": "\n#ifdef __DAV_C220_CUBE__\n*out = 2;\n#endif\n",
}
VECTOR_ONLY = """
__aicore__ inline void NeverCalled(LocalTensor<half> a) { Mmad(a, a, a, MmadParams()); }
void NeverCalledEither() { if ASCEND_IS_AIC { Multiply<half>(); } }
#ifdef __DAV_C220_CUBE__
struct Idle { TQue<TPosition::CO1, 1> results; void Process() { mad(); } };
#endif
template <bool kUsesCube> struct Op { void Process() { if constexpr (kUsesCube) Multiply<half>(); } };

__global__ __aicore__ void leaves(int32_t* out) {
  int core = 0;
  if ASCEND_IS_AIC { core = GetBlockIdx() * 2; } else { core = GetBlockIdx(); }
  if ASCEND_IS_AIC { return; }
  if ASCEND_IS_NOT_AIV return;
  if (g_coreType == AIC) { PipeBarrier<PIPE_ALL>(); return; }
#ifdef __DAV_C220_CUBE__
  return;
#endif
  Op<false>().Process();
  out[core] = 1;
}

__global__ __aicore__ void declared(int32_t* out) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  if ASCEND_IS_AIC { Multiply<half>(); }
  *out = 2;
}
"""


@pytest.mark.parametrize(
    "name", [name if name == "macro" else pytest.param(name, marks=pytest.mark.slow) for name in MIXED]
)
def test_a_kernel_with_work_for_a_cube_core_is_refused(load_source, name):
    with pytest.raises(ascendc.BuildError, match="work for the cube unit"):
        load_source(f"{HELPERS}__global__ __aicore__ void k(int32_t* out) {{ {MIXED[name]} }}")


def test_vector_kernels_may_mention_the_cube(load_source, stored):
    kernels = load_source(HELPERS + VECTOR_ONLY)
    assert (stored(kernels.leaves), stored(kernels.declared)) == (1, 2)


@pytest.mark.slow
def test_each_instantiation_and_tiling_key_is_checked_separately(load_source, stored):
    text = """
    template <class T> __global__ __aicore__ void k(int32_t* out) {
      if (TILING_KEY_IS(1)) { *out = 1; }
      else if (TILING_KEY_IS(2)) { if ASCEND_IS_AIC { if constexpr (sizeof(T) == 2) Multiply<T>(); } *out = 2; }
    }"""
    kernel = load_source(HELPERS + text).k
    assert [stored(kernel.of(dtype, tiling_key=key)) for dtype, key in [(torch.half, 1), (torch.float, 2)]] == [1, 2]
    with pytest.raises(ascendc.BuildError, match="work for the cube unit"):
        kernel.of(torch.half, tiling_key=2)


@pytest.mark.slow
def test_the_driver_refuses_a_mixed_kernel_unless_it_builds_for_vector_cores(write):
    text = """
    template <class T> __global__ __aicore__ void k() { if ASCEND_IS_AIC { Multiply<T>(); } }
    int main() { k<half><<<1, nullptr, nullptr>>>(); }"""
    command = [str(write("k.asc", HELPERS + text)), "-fsyntax-only"]
    with pytest.raises(ascendc.BuildError, match="work for the cube unit"):
        driver.run(command)
    assert driver.run([*command, "--cce-aicore-arch=dav-c220-vec"]) == 0
