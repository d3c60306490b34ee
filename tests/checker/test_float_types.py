import pytest
import torch

import ascendc
from support import capture

pytestmark = [pytest.mark.usefixtures("checked"), pytest.mark.only_on("host")]

STEPS = {
    "add": "DataCopy(a, x, 64); Add(b, a, a, 64); DataCopy(y, b, 64)",
    "add in repeats": "DataCopy(a, x, 64); Add(b, a, a, 64, 1, {}); DataCopy(y, b, 64)",
    "add after a move": "DataCopy(b, x, 64); DataCopy(a, b, 64); Adds(b, a, 1, 64); DataCopy(y, b, 64)",
    "reduce": "DataCopy(a, x, 64); ReduceSum(b, a, b[64], 64)",
    "scalar": "y.SetValue(0, 3 * float(x.GetValue(0)))",
    "copy": "DataCopy(a, x, 64); DataCopy(b, a, 64); DataCopy(y, b, 64)",
    "scalar copy": "DataCopy(a, x, 64); y.SetValue(0, x.GetValue(0)); y.SetValue(1, a.GetValue(1)); y.SetValue(2, 0)",
    "reuse": "DataCopy(a, x, 64); Duplicate(a, 1, 64); Add(b, a, a, 64)",
    "view": "DataCopy(a, x, 64); Cast(b.ReinterpretCast<float>(), a.ReinterpretCast<bfloat16_t>(), {}, 64)",
}
SOURCE = f"""
#include "kernel_operator.h"
using namespace AscendC;

__global__ __aicore__ void in_half(GM_ADDR source, GM_ADDR target, int step) {{
  TPipe pipe;
  TBuf<> first, second;
  pipe.InitBuffer(first, 512), pipe.InitBuffer(second, 512);
  const LocalTensor<half> a = first.Get<half>(), b = second.Get<half>();
  GlobalTensor<half> x, y;
  x.SetGlobalBuffer((__gm__ half*)source), y.SetGlobalBuffer((__gm__ half*)target);
  switch (step) {{ {" ".join(f"case {number}: {code}; break;" for number, code in enumerate(STEPS.values()))} }}
}}
""".replace("64); ", "64); PipeBarrier<PIPE_ALL>(); ").replace("{}); ", "{}); PipeBarrier<PIPE_ALL>(); ")


@pytest.fixture(scope="module")
def launch(load_source):
    kernel = load_source(SOURCE).in_half[1]
    return lambda step, x, y: kernel(x, y, list(STEPS).index(step))


def ones(dtype):
    return torch.ones(128, dtype=dtype, device="npu")


@pytest.mark.parametrize("step", ["add", "add in repeats", "add after a move", "reduce"])
@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64"])
def test_arithmetic_on_an_input_of_another_type(launch, step, dtype):
    message = rf"computes in float16 on data from argument 'source', which is {dtype}. Pass a float16 .*\[float-type]"
    with pytest.raises(ascendc.KernelError, match=message):
        launch(step, ones(getattr(torch, dtype)), ones(torch.float16))
    launch(step, ones(torch.float16), ones(torch.float16))


@pytest.mark.parametrize("step", ["add", "scalar"])
def test_results_for_an_output_of_another_type_in_a_replay(launch, step):
    x, y = ones(torch.float16), ones(torch.bfloat16)
    with ascendc.check(False):
        graph, _ = capture(lambda: launch(step, x, y))
    with pytest.raises(ascendc.KernelError, match="writes results in float16 to argument 'target', which is bfloat16"):
        graph.replay()
    launch(step, x, x.clone())


@pytest.mark.parametrize(("step", "copied"), [("copy", 64), ("scalar copy", 2), ("reuse", 0), ("view", 0)])
def test_copies_may_pun(launch, step, copied):
    x, y = ones(torch.bfloat16).cumsum(0), ones(torch.bfloat16).neg()
    launch(step, x, y)
    assert (x == y).sum().item() == copied


def test_bytes_may_hold_any_type(launch):
    y = ones(torch.uint8)
    launch("add", ones(torch.float16).view(torch.uint8), y)
    assert y.view(torch.float16).unique().tolist() == [2]
