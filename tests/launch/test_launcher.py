import gc
import math
import struct

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from support import capture, run_python

SOURCE = """
#include "kernel_operator.h"
struct Tiling { int32_t rows; float scale; };
struct Other { int64_t rows; };

__global__ __aicore__ void numbers(__gm__ double* out, int8_t i8, uint64_t u64, bool flag, half h, int32_t i32,
                                   bfloat16_t b, const float f, uint16_t u16, double d) {
  const double values[] = {i8, u64, flag, float(h), i32, AscendC::ToFloat(b), f, u16, d};
  for (double value : values) *out++ = value;
}
__global__ __aicore__ void common(__gm__ int64_t* out, int8_t i8, uint16_t u16, int32_t i32, uint32_t u32, int64_t i64,
                                  uint64_t u64, bool flag, float f) {
  const int64_t values[] = {i8, u16, i32, u32, i64, int64_t(u64), flag, __builtin_bit_cast(int32_t, f)};
  for (int64_t value : values) *out++ = value;
}
__global__ __aicore__ void tiled(__gm__ float* out, GM_ADDR tiling) {
  const auto* data = (__gm__ Tiling*)tiling;
  *out = data == nullptr ? -1 : data->rows * data->scale;
}
__global__ __aicore__ void by_value(__gm__ float* __restrict__ out, Tiling data) { *out = data.rows * data.scale; }
__global__ __aicore__ void count(int32_t* out) { out[block_idx] += AscendC::GetBlockNum(); }
"""
NUMBERS = {"i8": -128, "u64": 2**63, "flag": True, "h": 0.5, "i32": -7, "b": 3, "f": -math.inf, "u16": 65535, "d": 0.1}


@pytest.fixture(scope="module")
def kernels(load_source):
    return load_source(SOURCE)


@pytest.fixture
def out():
    return torch.zeros(1).npu()


def test_numbers_of_every_width_arrive(kernels):
    out = torch.zeros(9, dtype=torch.float64).npu()
    kernels.numbers[np.int64(1)](out, *{**NUMBERS, "i32": np.int16(-7), "h": np.float32(0.5)}.values())
    assert out.tolist() == list(NUMBERS.values())


EDGES = st.sampled_from(
    [sign * 2**bits + step for sign in (1, -1) for bits in (0, 7, 16, 31, 32, 63, 64) for step in (-1, 0)]
)


@settings(max_examples=400, deadline=None, database=None)
@given(position=st.integers(0, 7), value=EDGES | st.booleans() | st.floats())
def test_numbers_packed_in_cpp_and_in_python_give_the_same_outcome(kernels, position, value):
    """C++ packs Python's own numbers. It leaves any other type, even a subclass, for Python to convert."""

    def outcome(number):
        out, numbers = torch.zeros(8, dtype=torch.int64).npu(), [1] * 7 + [1.0]
        numbers[position] = number
        try:
            kernels.common[1](out, *numbers)
        except (TypeError, ValueError) as error:
            return type(error), str(error).partition("but got")[0]
        return out.tolist()

    subclass = type("Number", (float if isinstance(value, float) else int,), {})
    assert outcome(value) == outcome(subclass(value))


@pytest.mark.parametrize(
    ("name", "value", "error", "message"),
    [
        ("i8", 128, ValueError, "-128 to 127, but got 128"),
        ("u64", -1, ValueError, "0 to 18446744073709551615, but got -1"),
        ("u16", 65536, ValueError, "0 to 65535"),
        ("flag", 2, ValueError, "0 to 1"),
        ("h", 65520.0, ValueError, "beyond its range"),
        ("b", 3.4e38, ValueError, "beyond its range"),
        ("f", 1e39, ValueError, "beyond its range"),
        ("d", 10**400, ValueError, "beyond its range"),
        ("i32", 1.0, TypeError, "takes an integer, but got 1.0"),
        ("i32", None, TypeError, "takes an integer"),
        ("f", "1", TypeError, "takes a number"),
        ("f", torch.ones(1), TypeError, "takes a number, but got a torch.float32 tensor"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_number_that_does_not_fit_is_refused(kernels, name, value, error, message):
    with pytest.raises(error, match=f"Parameter '{name}' of kernel numbers .*{message}"):
        kernels.numbers[1](None, *{**NUMBERS, name: value}.values())


@given(value=st.floats(-3.38e38, 3.38e38) | st.sampled_from([math.inf, -math.inf, 1 + 2**-8, 1 + 3 * 2**-8]))
def test_a_bfloat16_is_rounded_as_torch_rounds_it(kernels, value):
    out = torch.zeros(9, dtype=torch.float64).npu()
    kernels.numbers[1](out, *{**NUMBERS, "b": value}.values())
    assert out[5].item() == torch.tensor(value, dtype=torch.bfloat16).item()


def test_every_block_runs_once_on_an_offset_view(kernels):
    out = torch.zeros(65537, dtype=torch.int32).npu()
    kernels.count[65535](out[1:])
    assert out.tolist() == [0, *[65535] * 65535, 0]


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda k, out: k.tiled[1](out), TypeError, r"takes 2 arguments \(out, tiling\), but got 1"),
        (lambda k, out: k.tiled(out, None), TypeError, r"write tiled\[blocks\]"),
        (lambda k, out: k.tiled[1](out, tiling=None), TypeError, "Pass 'tiling' by position"),
        (lambda k, out: k.tiled[0], ValueError, "1 to 65535 blocks, but got 0"),
        (lambda k, out: k.tiled[65536], ValueError, "1 to 65535 blocks"),
        (lambda k, out: k.tiled[2.0], TypeError, "number of blocks"),
        (lambda k, out: k.tiled[1](out.cpu(), None), RuntimeError, "'out' .* must be on the npu, .* on cpu"),
        (lambda k, out: k.tiled[1](out.int(), None), TypeError, "'out' .* points to float, .* got a torch.int32"),
        (lambda k, out: k.tiled[1](out, 4096), TypeError, "'tiling' .* is a pointer"),
        (lambda k, out: k.by_value[1](out, k.struct("Other")(rows=1)), TypeError, r'struct\("Tiling"\)'),
        (lambda k, out: k.by_value[1](out, b"1234"), ValueError, "8 bytes, but got 4"),
    ],
)
def test_misuse_is_explained(kernels, out, misuse, error, message):
    with pytest.raises(error, match=message):
        misuse(kernels, out)


def test_none_and_an_empty_tensor_are_null(kernels, out):
    for nothing in (None, torch.empty(0).npu()):
        kernels.tiled[1](out.zero_(), nothing)
        assert out.item() == -1


@pytest.mark.parametrize("name", ["tiled", "by_value"])
def test_a_launch_owns_its_tiling_data(kernels, name):
    out, data = torch.zeros(2).npu(), bytearray(struct.pack("if", 3, 0.5))

    def launch():
        kernels[name][1](out, data)
        kernels[name][1](out[1:], kernels.struct("Tiling")(rows=4, scale=2))

    graph, _ = capture(launch)
    assert out.tolist() == [0, 0]
    data[:] = bytes(8)
    gc.collect()
    graph.replay()
    assert out.tolist() == [1.5, 8]
    launch()
    assert out.tolist() == [0, 8]


@pytest.mark.only_on("host")
def test_tensors_share_one_device(write):
    source = write("kernel.asc", "__global__ void copy(float* to, float* from) { *to = *from; }")
    script = """
        import ascendc, torch
        kernels = ascendc.load("kernel.asc")
        to = torch.zeros(1, device="npu:1")
        kernels.copy[1](to, torch.ones(1, device="npu:1"))
        print(to.item())
        kernels.copy[1](to, torch.ones(1, device="npu:0"))
    """
    done = run_python(script, cwd=source.parent, check=False, ASCENDC_DEVICE_COUNT="2")
    assert done.stdout == "1.0\n"
    assert "'from' of kernel copy must be on npu:1" in done.stderr


@pytest.mark.slow
def test_a_dtype_macro_holds_the_tensor_of_its_name_to_that_dtype(load_source):
    kernels = load_source("""
        void Copy(GM_ADDR from, GM_ADDR to) { *(DTYPE_GRAD_OUT*)to = *(DTYPE_X*)from; }
        __global__ void copy(GM_ADDR x, GM_ADDR gradOut_gm, GM_ADDR other) { if (x) Copy(x, gradOut_gm); }
        __global__ void second_pass(GM_ADDR x) { *(half*)x = half(3.f); }
    """)
    dtypes = {"X": torch.float32, "GRAD_OUT": torch.uint32}
    launch = kernels.copy.of(dtypes=dtypes)[1]
    x, out, halves = (torch.full((2,), 7, dtype=dtype).npu() for dtype in (torch.float32, torch.int32, torch.float16))
    with pytest.raises(TypeError, match=r"'x' .* torch\.float32, as DTYPE_X says, but got .*float16"):
        launch(halves, out, None)
    with pytest.raises(TypeError, match=r"'gradOut_gm' .* DTYPE_GRAD_OUT .* tensor\.view\(torch\.uint32\)"):
        launch(x, x, None)
    launch(halves[:0], out, None)
    launch(x + 1, out, halves)
    launch(x + 2, x.view(torch.uint32), None)
    kernels.second_pass.of(dtypes=dtypes)[1](halves)
    assert (out[0].item(), x.view(torch.int32)[0].item(), halves[0].item()) == (8, 9, 3)
