import ctypes
import re

import pytest
import torch

import ascendc
from ascendc import _runtime
from ascendc.compiler.build import cache
from ascendc.compiler.build.toolchain import Variant
from ascendc.compiler.frontend.instance import Instance
from ascendc.compiler.frontend.launches import rewrite_launches
from ascendc.compiler.frontend.tokens import Tokens
from ascendc.compiler.frontend.unit import Unit
from ascendc.compiler.targets import host
from support import capture

SOURCE = """
#include "kernel_operator.h"
__global__ __aicore__ void put(GM_ADDR out, int64_t at, int32_t value) {
  if (block_idx == 0) ((int32_t*)out)[at] = value * AscendC::GetBlockNum();
}
namespace ops {
template <class T, int kValue> __global__ __aicore__ void typed(T* out, T* unused) { *out = kValue; }
}
template <class T> struct Box { using Type = T; };
#define LAUNCH(kernel, ...) kernel<<<1, nullptr, stream>>>(__VA_ARGS__)

extern "C" __attribute__((visibility("default"))) void host(void* out, void* stream) {
  int32_t* words = (int32_t*)out;
  put<<<2, nullptr, stream>>>(out, 0, 1);  // put<<<
  LAUNCH(put, (uint8_t*)out, 1, sizeof("k<<<1>>>()"));
  if (out == nullptr) return; else ::put<<<(12 >> 2), nullptr,
                                            stream>>>
      (out, 2, __LINE__);
  ops::typed<Box<Box<int32_t>::Type>::Type, (2 > 1)><<<1, nullptr, stream>>>(words + 3, nullptr);
  for (int i = 4; i < 6; ++i) put<<<i < 5 ? 1 : 2, nullptr, stream>>>(out, i, i);
  return ops::typed<int32_t, 7><<<1, nullptr, stream>>>(words + 6, out);
}
"""
EXPECTED = [2, 11, 3 * 17, 1, 4, 10, 7]


def tokens_of(text):
    return Tokens(f'# 1 "kernel.asc"\n{text}')


def test_host_code_launches_and_is_captured(write):
    instance = Instance(Unit(write("kernel.asc", SOURCE)), variant=Variant(_runtime.host_variant()))
    built = cache.get_or_build(host.recipe(instance))
    # Each launch names its kernel for the cuda engine, whichever engine it was built on.
    assert re.search(rb"kernel = &?put[;,]", built.library.read_bytes())
    host_code = ctypes.CDLL(str(built.library)).host
    host_code.argtypes, host_code.restype = [ctypes.c_void_p] * 2, None
    out = torch.zeros(7, dtype=torch.int32).npu()

    def launch():
        host_code(out.data_ptr(), torch.npu.current_stream().npu_stream)

    graph, _ = capture(launch)
    assert out.tolist() == [0] * 7
    graph.replay()
    assert out.tolist() == EXPECTED
    out.zero_()
    launch()
    assert out.tolist() == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        'f("k<<<1>>>(x)", "\\"<<<", \'<\');',
        'auto s = R"x(")\n k<<<1>>>() )x";',
        "friend S& operator<<<T>(S&, A<B<C<T>>>);",
        "int n = 1'000 << 2 >> 1;",
    ],
)
def test_other_angle_brackets_are_left_alone(text):
    tokens = tokens_of(text)
    assert rewrite_launches(tokens) == tokens.text


@pytest.mark.parametrize("text", ["k<<<1, nullptr, s>>(x);", "k<<<1>>>;", "<<<1>>>(x);", "k<<<1", "k<<<(1>>>(x);"])
def test_a_malformed_launch_cites_its_line(text):
    with pytest.raises(ascendc.BuildError, match=r"kernel\.asc:3: this launch is malformed"):
        rewrite_launches(tokens_of(f"void f() {{\n\n{text}"))


def test_lines_keep_their_numbers(load_source):
    with pytest.raises(ascendc.BuildError, match=r"kernel\.asc:6:\d+: error: .*undeclared_name"):
        load_source("""
            __global__ void k(int) {}
            void host() {
              k<<<1,
                  nullptr, nullptr>>>(
                  1);
              undeclared_name();
            }
        """)
