import math

import numpy as np
import pytest
import torch

import ascendc
from support import NATIVE_ULPS, run_python

TILE = 4096
SOURCE = """
#include "kernel_operator.h"
using namespace AscendC;

template <class T, class Body>
__aicore__ inline void ForTile(GM_ADDR x, Body body) {
  TPipe pipe;
  TBuf<> buffer, scratch;
  pipe.InitBuffer(buffer, 4096 * sizeof(T));
  pipe.InitBuffer(scratch, 4096 * sizeof(float));
  GlobalTensor<T> gm;
  gm.SetGlobalBuffer((__gm__ T*)x + GetBlockIdx() * 4096);
  DataCopy(buffer.Get<T>(), gm, 4096);
  body(buffer.Get<T>(), scratch.Get<uint8_t>());
  DataCopy(gm, buffer.Get<T>(), 4096);
}
#define BOTH(name, ...) \\
  __global__ void name##32(GM_ADDR x) { using T = float; ForTile<T>(x, [](auto t, auto tmp) { __VA_ARGS__; }); } \\
  __global__ void name##16(GM_ADDR x) { using T = half; ForTile<T>(x, [](auto t, auto tmp) { __VA_ARGS__; }); }
BOTH(exp, Exp(t, t, 4096))
BOTH(ln, Ln(t, t, 4096))
BOTH(log, Log(t, t))
BOTH(sin, Sin<T, false>(t, t, tmp, 4096))
BOTH(cos, Cos<T>(t, t, tmp))
BOTH(tan, Tan(t, t, 4096))
BOTH(chain, Sin(t, t); Muls(t, t, 3.3, 4096); Axpy(t, t, 1.7, 4093); Maxs(t, t, -9, 4096); ReduceSum(t, t, t, 4001))
BOTH(cast, auto whole = tmp.template ReinterpretCast<int16_t>();
     Cast(whole, t, RoundMode::CAST_ROUND, 4093); Cast(t, whole, RoundMode::CAST_NONE, 4093))
BOTH(library, Tanh(t, t, 512); Erfc(t[512], t[512], 512); Gelu(t[1024], t[1024], 512); Asinh(t[1536], t[1536], 512);
     Power(t[2048], t[2048], t[2560], 512); Fmod(t[3072], t[3072], t[3584], 512))
BOTH(repeats, uint64_t mask[2] = {0xF0F1F2F3F4F5F6F7, 0}; FusedMulAdd(t, t[64], t[32], mask, 8, {1, 2, 0, 8, 3, 8});
     WholeReduceSum(t[1024], t[1152], 50, 8, 1, 1, 8); SoftMax(t[2048], t[2048], SoftMaxTiling{}, {8, 256, 8, 250}))
__global__ void through_bfloat16(GM_ADDR x) {
  ForTile<float>(x, [](auto t, auto tmp) {
    auto narrow = tmp.template ReinterpretCast<bfloat16_t>();
    Cast(narrow, t, RoundMode::CAST_RINT, 4093);
    Cast(t, narrow, RoundMode::CAST_NONE, 4093);
  });
}
"""
# The model, and the most that a float result may be off, in units of the last place.
FUNCTIONS = {
    "exp": (np.exp, 1.1),
    "ln": (np.log, 1),
    "log": (np.log, 1),
    "sin": (np.sin, 1),
    "cos": (np.cos, 1),
    "tan": (np.tan, 1),
}


@pytest.fixture(scope="module")
def kernels(load_source):
    return load_source(SOURCE)


def arguments(bits):
    if bits == 16:
        return torch.arange(1 << 16).to(torch.int16).view(torch.float16)
    count = 64 * TILE
    any_float = torch.randint(-(1 << 31), 1 << 31, (count,), dtype=torch.int32).view(torch.float32)
    # The last of these is the float that lies closest to a multiple of pi / 2.
    edges = [0.0, -0.0, 1, math.inf, -math.inf, math.nan, 1e-45, 3.4e38, 88.72, 88.73, -103.9, 16367173 * 2.0**72]
    any_float[: len(edges)] = torch.tensor(edges)
    near_zeros = (torch.arange(count, dtype=torch.float64) * (math.pi / 2)).float()
    return torch.cat([any_float, near_zeros, torch.rand(count) * 200 - 110, torch.rand(count) * 2])


@pytest.mark.parametrize("bits", [32, 16])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_accuracy(kernels, launch, assert_same, name, bits):
    model, limit = FUNCTIONS[name]
    x = arguments(bits)
    actual = launch(kernels[f"{name}{bits}"], x, blocks=len(x) // TILE)[0].numpy()
    with np.errstate(all="ignore"):
        exact = model(x.double().numpy())
        nearest = exact.astype(actual.dtype)
        ordinary = np.isfinite(nearest) & (exact != 0)
        ulps = np.abs(actual - exact)[ordinary] / np.spacing(np.abs(nearest[ordinary]))
    native = 0 if model is np.log else NATIVE_ULPS
    assert ulps.max() <= (limit + native if bits == 32 else 0.501 + native / 2**13)
    assert_same(torch.from_numpy(actual[~ordinary]), torch.from_numpy(nearest[~ordinary]))


@pytest.mark.only_on("host")
@pytest.mark.parametrize(("variant", "isa"), [(0, "portable"), (1, "avx2")])
@pytest.mark.slow
def test_every_instruction_set_gives_the_same_bits(kernels, launch, assert_same, tmp_path, variant, isa):
    if variant >= ascendc._runtime.host_variant():
        pytest.skip("the processor has nothing better to compare with")
    inputs = {bits: torch.cat([arguments(bits)[: 16 * TILE], arguments(bits)[-TILE:]]) for bits in (32, 16)}
    cases = {
        f"{name}{bits}": x for name in [*FUNCTIONS, "chain", "cast", "library", "repeats"] for bits, x in inputs.items()
    }
    cases["through_bfloat16"] = inputs[32]
    torch.save(cases, tmp_path / "cases.pt")
    (tmp_path / "kernel.asc").write_text(SOURCE)
    script = f"""
        import ascendc, torch
        kernels = ascendc.load("kernel.asc")
        assert ascendc._runtime.host_variant() == {variant}
        cases = {{name: x.npu() for name, x in torch.load("cases.pt").items()}}
        for name, x in cases.items():
            kernels[name][len(x) // {TILE}](x)
        torch.save({{name: x.cpu() for name, x in cases.items()}}, "results.pt")
    """
    run_python(script, cwd=tmp_path, ASCENDC_ISA=isa)
    lesser = torch.load(tmp_path / "results.pt")
    for name, x in cases.items():
        assert_same(launch(kernels[name], x, blocks=len(x) // TILE)[0], lesser[name])
