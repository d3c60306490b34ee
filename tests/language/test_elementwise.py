import math

import pytest
import torch

TYPES = {
    "half": torch.float16,
    "bfloat16_t": torch.bfloat16,
    "float": torch.float32,
    "int16_t": torch.int16,
    "uint16_t": torch.uint16,
    "int32_t": torch.int32,
    "uint32_t": torch.uint32,
}
FLOATS, BITS = ["half", "float"], ["int16_t", "uint16_t"]
NUMBERS, INTEGERS = [*FLOATS, "int16_t", "int32_t"], [*BITS, "int32_t", "uint32_t"]
LENGTH = 700


def rounded(x):
    return x.float().double()


def relu(x):
    return torch.where(x <= 0, 0, x)


def index_like(x):
    return torch.arange(len(x), dtype=x.dtype)


# The types, the call, and a model that computes in 64 bits from the target and the two sources.
CALLS = {
    "Add": (NUMBERS, "Add(d, a, b, n)", lambda d, a, b: a + b),
    "Sub": (NUMBERS, "Sub<T>(d, a, b, n)", lambda d, a, b: a - b),
    "Mul": (NUMBERS, "Mul(d, a, b, n)", lambda d, a, b: a * b),
    "Div": (FLOATS, "Div(d, a, b, n)", lambda d, a, b: a / b),
    "Max": (NUMBERS, "Max(d, a, b, n)", lambda d, a, b: torch.where((a > b) | a.isnan(), a, b)),
    "Min": (NUMBERS, "Min(d, a, b, n)", lambda d, a, b: torch.where((a < b) | a.isnan(), a, b)),
    "And": (BITS, "And(d, a, b, n)", lambda d, a, b: a & b),
    "Or": (BITS, "Or(d, a, b, n)", lambda d, a, b: a | b),
    "Not": (BITS, "Not(d, a, n)", lambda d, a, b: ~a),
    "AddRelu": (FLOATS, "AddRelu(d, a, b, n)", lambda d, a, b: relu(a + b)),
    "Adds": (NUMBERS, "Adds(d, a, -3.0, n)", lambda d, a, b: a - 3),
    "Muls": (NUMBERS, "Muls<T>(d, a, T(3), n)", lambda d, a, b: a * 3),
    "Maxs": (NUMBERS, "Maxs(d, a, 2, n)", lambda d, a, b: a.clamp(min=2)),
    "Mins": (NUMBERS, "Mins(d, a, half(2), n)", lambda d, a, b: a.clamp(max=2)),
    "LeakyRelu": (FLOATS, "LeakyRelu(d, a, 0.375f, n)", lambda d, a, b: torch.where(a >= 0, a, a * 0.375)),
    "ShiftLeft": (INTEGERS, "ShiftLeft(d, a, 5, n)", lambda d, a, b: a << 5),
    "ShiftRight": (INTEGERS, "ShiftRight(d, a, 5, n)", lambda d, a, b: a >> 5),
    "ShiftLeftOut": (INTEGERS, "ShiftLeft(d, a, 32, n)", lambda d, a, b: a << 32),
    "ShiftRightOut": (INTEGERS, "ShiftRight(d, a, 32, n)", lambda d, a, b: a >> 32),
    "Abs": (FLOATS, "Abs(d, a, n)", lambda d, a, b: a.abs()),
    "Sqrt": (FLOATS, "Sqrt(d, a, n)", lambda d, a, b: a.sqrt()),
    "Rsqrt": (FLOATS, "Rsqrt(d, a, n)", lambda d, a, b: 1 / rounded(a.sqrt())),
    "Reciprocal": (FLOATS, "Reciprocal(d, a, n)", lambda d, a, b: 1 / a),
    "Relu": ([*FLOATS, "int32_t"], "Relu(d, a, n)", lambda d, a, b: relu(a)),
    "Axpy": (FLOATS, "Axpy(d, a, 1.5, n)", lambda d, a, b: d + rounded(a * 1.5)),
    "MulAddDst": (FLOATS, "MulAddDst(d, a, b, n)", lambda d, a, b: d + rounded(a * b)),
    "Duplicate": (list(TYPES), "Duplicate(d, 7, n)", lambda d, a, b: torch.full_like(d, 7)),
    "CreateVecIndex": (NUMBERS, "CreateVecIndex(d, -9, n)", lambda d, a, b: index_like(d) - 9),
    "ArithProgression": (NUMBERS, "ArithProgression<T>(d, 5, -2, n)", lambda d, a, b: 5 - 2 * index_like(d)),
}
CASES = [(name, cxx) for name, (types, _, _) in CALLS.items() for cxx in types]

SOURCE = """
template <class T>
__attribute__((noinline)) void Run(GM_ADDR x, GM_ADDR y, GM_ADDR z, int32_t n, bool in_place,
                                   void (*call)(LocalTensor<T>, LocalTensor<T>, LocalTensor<T>, int32_t)) {
  TPipe pipe;
  Stage<T> d(x, LENGTH * sizeof(T)), a(y, LENGTH * sizeof(T)), b(z, LENGTH * sizeof(T));
  call(*d, in_place ? *d : *a, *b, n);
}
#define CASE(name, Type, ...) \\
  __global__ __aicore__ void name(GM_ADDR x, GM_ADDR y, GM_ADDR z, int32_t n, bool in_place) { \\
    using T = Type; \\
    Run<T>(x, y, z, n, in_place, [](auto d, auto a, auto b, int32_t n) { __VA_ARGS__; }); \\
  }
__global__ __aicore__ void widening(GM_ADDR x, GM_ADDR y) {
  TPipe pipe;
  Stage<float> d(x, 12);
  Stage<half> a(y, 6);
  MulAddDst(*d, *a, *a, 3);
  Axpy(*d, *a, half(2), 3);
}
"""


@pytest.fixture(scope="module")
def kernels(build):
    cases = "".join(f"CASE({name}_{cxx}, {cxx}, {CALLS[name][1]})\n" for name, cxx in CASES)
    return build(SOURCE + cases, defines={"LENGTH": LENGTH})


def operands(dtype):
    """Three tensors, of which the last two start with every pair of awkward values."""
    if dtype.is_floating_point:
        info = torch.finfo(dtype)
        edges = torch.tensor([0.0, -0.0, 1, -1, math.inf, -math.inf, math.nan, info.max, info.min, info.tiny / 4])
        values = torch.randn(3, LENGTH) * 10
    else:
        info = torch.iinfo(dtype)
        edges = torch.tensor([0, 1, info.max, info.min])
        values = torch.randint(info.min, info.max, (3, LENGTH))
    values[1:, : len(edges) ** 2] = torch.cartesian_prod(edges, edges).T
    return values.to(dtype)


@pytest.mark.parametrize(("name", "cxx"), CASES)
def test_computes_the_first_count_elements_only(kernels, launch, assert_same, name, cxx):
    dtype = TYPES[cxx]
    wide = torch.float64 if dtype.is_floating_point else torch.int64
    d, a, b = operands(dtype)
    for count, in_place in [(0, False), (1, False), (37, False), (613, False), (613, True)]:
        target = a if in_place else d
        expected = target.to(wide)
        expected[:count] = CALLS[name][2](target.to(wide), a.to(wide), b.to(wide))[:count]
        result, a_after, _ = launch(kernels[f"{name}_{cxx}"], target, a, b, count, in_place)
        assert_same(result, expected.to(dtype))
        assert_same(a_after, a)


def test_half_sources_accumulate_into_float(kernels, launch):
    result, _ = launch(kernels.widening, torch.tensor([1.0, 2, 3]), torch.tensor([1000, -3, 0.5]).half())
    assert result.tolist() == [1_002_001, 5, 4.25]
