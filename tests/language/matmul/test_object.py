"""The Matmul object, against torch. Inputs are small whole numbers, so that every sum is exact."""

import itertools
import struct
from pathlib import Path

import pytest
import torch

import ascendc

FILL = 3  # What C holds before a launch.
UNUSED = torch.zeros(8)
M, N, K = 37, 50, 24
SWITCHES = ["transposes_a", "transposes_b", "is_atomic", "is_sequential", "is_hf32", "has_scales"]
DEFAULTS = {"m": -1, "n": -1, "k": -1, "kc": 0, "scale": 0.0, **dict.fromkeys(SWITCHES, False)}


@pytest.fixture(scope="module")
def kernels():
    return ascendc.load(Path(__file__).with_name("matmul_cases.asc"))


@pytest.fixture(scope="module")
def run(kernels):
    """Launches one use, and returns C. `tiling` changes a tiling that covers the whole of an M x N x K product."""

    def run_use(entry, use, a, b, c, *, shape=(M, N, K), bias=None, extra=UNUSED, tiling=(), **options):
        m, n, k = shape
        sizes = {"M": m, "N": n, "Ka": k, "Kb": k, "singleCoreM": m, "singleCoreN": n, "singleCoreK": k}
        cube = kernels.struct("TCubeTiling")(**{**sizes, "baseM": 16, "baseN": 32, **dict(tiling)})
        options = {**DEFAULTS, "has_bias": bias is not None, **options}
        tensors = [each.contiguous().npu() for each in (a, b, UNUSED if bias is None else bias, extra, c)]
        kernels[entry][1](*tensors, kernels.struct("Problem")(tiling=cube, use=use, **options))
        return tensors[-1].cpu()

    return run_use


def numbers(*shape, dtype=torch.float32):
    return torch.randint(-4, 5, shape).to(dtype)


def filled(*shape, dtype=torch.float32):
    return torch.full(shape, FILL, dtype=dtype)


def as_nz(matrix, width):
    """Strips of `width` columns, with FILL as the padding."""
    rows, columns = matrix.shape
    padded = torch.nn.functional.pad(matrix, (0, -columns % width, 0, -rows % 16), value=FILL)
    return torch.stack(padded.split(width, dim=1))


def tiles_of(matrix, order):
    grid = [band.split(32, dim=1) for band in matrix.split(16)]
    return [tile.flatten() for line in (grid if order else zip(*grid, strict=True)) for tile in line]


@pytest.mark.parametrize(("transposes_a", "transposes_b"), list(itertools.product([False, True], repeat=2)))
@pytest.mark.parametrize(
    ("use", "dtype", "bias_type", "result_type"),
    [
        (0, torch.float32, torch.float32, torch.float32),
        (1, torch.float16, torch.float16, torch.float16),
        (2, torch.bfloat16, torch.float32, torch.bfloat16),
        (3, torch.int8, torch.int32, torch.int32),
        (8, torch.float32, torch.float32, torch.float32),
    ],
)
def test_types_transposes_and_bias(run, use, dtype, bias_type, result_type, transposes_a, transposes_b):
    a, b, bias = numbers(M, K), numbers(K, N), numbers(N) * 100
    stored = (a.T if transposes_a else a).to(dtype), (b.T if transposes_b else b).to(dtype)
    flips = {"transposes_a": transposes_a, "transposes_b": transposes_b}
    c = run("in_gm", use, *stored, filled(M, N, dtype=result_type), bias=bias.to(bias_type), **flips)
    assert torch.equal(c, (a @ b + bias).to(result_type))


def test_four_bit_operands(run):
    a, b = torch.randint(-8, 8, (M, K)), torch.randint(-8, 8, (K, N))
    packed = [((x[:, ::2] & 15) | (x[:, 1::2] & 15) << 4).to(torch.uint8) for x in (a, b)]
    assert torch.equal(run("in_gm", 7, *packed, filled(M, N, dtype=torch.int32)), (a @ b).int())


@pytest.mark.parametrize("use", [0, 8])
@pytest.mark.parametrize("kc", [0, 61])
def test_a_tail_keeps_the_pitches(run, use, kc):
    a, b, expected = numbers(M, K), numbers(N, K + 5), filled(M, kc or N)
    c = run("in_gm", use, a, b, expected, m=20, n=33, k=7, kc=kc, transposes_b=True, tiling={"Kb": K + 5})
    expected[:20, :33] = a[:20, :7] @ b[:33, :7].T
    assert torch.equal(c, expected)


@pytest.mark.parametrize("use", [0, 8])
def test_both_vector_cores_add_atomically(run, use):
    a, b = numbers(M, K), numbers(K, N)
    assert torch.equal(run("in_gm", use, a, b, filled(M, N), is_atomic=True), FILL + 2 * a @ b)


def test_hf32_keeps_ten_bits(run):
    a, b = torch.tensor([[1 + 2**-10 + 2**-12]]), torch.ones(1, 1)
    assert run("in_gm", 0, a, b, filled(1), shape=(1, 1, 1)).item() == a.item()
    assert run("in_gm", 0, a, b, filled(1), shape=(1, 1, 1), is_hf32=True).item() == 1 + 2**-10


@pytest.mark.parametrize("per_column", [False, True])
@pytest.mark.parametrize(("use", "dtype"), [(4, torch.float16), (5, torch.int8), (6, torch.float16)])
def test_scales(run, use, dtype, per_column):
    a, b, bias = numbers(M, K), numbers(K, N), numbers(N)
    scales = torch.arange(1, N + 1) / 8 if per_column else torch.tensor(2.5)
    words = torch.tensor(struct.unpack(f"{scales.numel()}I", scales.numpy().tobytes()))
    options = {"extra": words, "has_scales": True} if per_column else {"scale": 2.5}
    c = run("in_gm", use, a.char(), b.char(), filled(M, N, dtype=dtype), bias=bias.int(), **options)
    scaled = (a @ b + bias) * scales
    assert torch.equal(c, (scaled.round().clamp(-128, 127) if dtype == torch.int8 else scaled).to(dtype))


@pytest.mark.parametrize("use", [9, 10])
@pytest.mark.parametrize("flips", [False, True])
def test_nz_in_gm(run, use, flips):
    a, b = numbers(M, K), numbers(K, N)
    stored = [as_nz(x.T if flips else x, 8) for x in (a, b)]
    c = run("in_gm", use, *stored, as_nz(filled(M, N), 16), transposes_a=flips, transposes_b=flips)
    assert torch.equal(c, as_nz(a @ b, 16))


@pytest.mark.parametrize(("use", "m"), [(11, 1), (12, M)])
def test_a_vector_and_aligned_rows(run, use, m):
    a, b = numbers(m, K), numbers(K, N)
    c = run("in_gm", use, a, b, filled(m, 56), shape=(m, N, K))
    assert torch.equal(c, torch.cat([a @ b, filled(m, 6)], dim=1))


@pytest.mark.parametrize("order", [0, 1])
def test_sequential_packs_the_tiles(run, order):
    a, b = numbers(M, K), numbers(K, N)
    c = run("in_gm", 0, a, b, filled(M * N), is_sequential=True, tiling={"iterateOrder": order})
    assert torch.equal(c, torch.cat(tiles_of(a @ b, order)))


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("use", [0, 1, 2], ids=["sync", "async", "async loop"])
def test_tiles_reach_ub_in_order(run, use, order):
    a, b, bias = numbers(M, K), numbers(K, N), numbers(N)
    c = run("forms", use, a, b, filled(6, 16 * 32), bias=bias, extra=filled(M, N), tiling={"iterateOrder": order})
    for row, tile in zip(c, tiles_of(a @ b + bias, order), strict=True):
        assert torch.equal(row[: len(tile)], tile)


def test_partial_sums_have_one_bias(run):
    a, b, bias = numbers(9, K), numbers(K, 30), numbers(30)
    assert torch.equal(run("forms", 3, a, b, filled(9, 30), shape=(9, 30, K), bias=bias, k=8), a @ b + bias)


def test_a_may_change_between_iterate_and_get(run):
    a, b = torch.ones(9, K), numbers(K, 30)
    assert torch.equal(run("forms", 4, a, b, filled(9, 30), shape=(9, 30, K)), a @ b)


def test_requests_run_in_order_and_ignore_the_vector_cores_atomic_mode(run):
    a, b = numbers(M, K), numbers(K, N)
    assert torch.equal(run("forms", 5, a, b, filled(M, N)), 2 * a @ b)


def test_a_batch_repeats_the_smaller_operand(run):
    a, b = numbers(2, M, K), numbers(4, N, K)
    assert torch.equal(run("forms", 6, a, b, filled(4, M, N), transposes_b=True), a.repeat_interleave(2, 0) @ b.mT)


def test_a_bias_can_be_disabled(run):
    a, b = numbers(M, K), numbers(K, N)
    assert torch.equal(run("forms", 7, a, b, filled(M, N), bias=filled(N), tiling={"isBias": 1}), a @ b)


@pytest.mark.parametrize("flips", [False, True])
def test_operands_in_ub_and_l1(run, flips):
    a, b, bias = numbers(5, 32), numbers(32, 48), numbers(48)
    stored = as_nz(b.T if flips else b, 8)
    c = run("forms", 20, a, stored, filled(5, 48), shape=(5, 48, 32), bias=bias, transposes_b=flips)
    assert torch.equal(c, a @ b + bias)


def test_a_static_tiling_gives_the_extent(run):
    a, b, expected = numbers(M, K), numbers(K, N), filled(M, N)
    c = run("forms", 21, a, b, expected)
    expected[:16, :32] = a[:16, :8] @ b[:8, :32]
    assert torch.equal(c, expected)


@pytest.mark.parametrize("use", [0, 1])
def test_only_the_cube_core_runs_a_matmul_impl(run, use):
    a, b, bias = numbers(M, K), numbers(K, N), numbers(N)
    assert torch.equal(run("on_cube", use, a, b, filled(M, N), bias=bias), FILL + a @ b + bias)


@pytest.mark.slow
def test_two_objects_of_a_cube_core_may_each_have_tiles_as_large_as_l0c(run):
    a, b = numbers(N, N), numbers(N, N)
    c = run("on_cube", 3, a, b, filled(N, N), shape=(N, N, N), tiling={"baseM": 128, "baseN": 256})
    assert torch.equal(c, FILL + a @ b + b @ a)


FAULTS = [
    ("forms", 8, {}, "WaitIterateAll: there is nothing to wait for"),
    ("forms", 9, {}, "GetTensorC: no tile is ready"),
    ("forms", 10, {}, "Iterate: an asynchronous Iterate needs SetWorkspace"),
    ("forms", 11, {}, "Iterate: a partial sum needs an earlier Iterate"),
    ("forms", 12, {}, "WaitGetTensorC: there is nothing to wait for"),
    ("forms", 13, {}, "IterateAll: the atomic argument is 2"),
    ("forms", 14, {}, "IterateBatch: A has 2 matrices and B has 3"),
    ("forms", 22, {}, "it has no tiling"),
    ("forms", 23, {}, "is not registered"),
    ("forms", 24, {}, "it has no A"),
    ("forms", 25, {}, "it has no B"),
    ("forms", 26, {}, "SetTensorA: the tensor is in GM, but its MatmulType has a position in UB"),
    ("in_gm", 0, {"tiling": {"isBias": 1}}, "its tiling has a bias, and none is set"),
    ("in_gm", 0, {"m": 0}, "m, n and k are 0, 50 and 24"),
    ("in_gm", 0, {"k": -2}, "m, n and k are 37, 50 and -2"),
    ("in_gm", 0, {"tiling": {"Ka": 0}}, "the original M, N, Ka and Kb are 37, 50, 0 and 24"),
    ("in_gm", 0, {"m": 2**31 - 1}, "IterateAll: "),
    ("in_gm", 4, {}, "this type of C needs a scale"),
    ("in_gm", 5, {"has_scales": True, "extra": torch.full((N,), 1 << 37)}, "a scale with an offset"),
    ("in_gm", 8, {"tiling": {"baseN": 0}}, "baseM and baseN are 16 and 0"),
    ("in_gm", 10, {"shape": (16, 32, 16), "tiling": {"baseN": 4}}, "a tile starts inside a fractal"),
    ("in_gm", 11, {}, "A is a CubeFormat::VECTOR"),
    ("on_cube", 2, {}, "C must be in GM"),
    ("vector_only", 0, {}, "REGIST_MATMUL_OBJ: it needs a cube core"),
]


@pytest.mark.parametrize(("entry", "use", "options", "message"), FAULTS, ids=[row[-1] for row in FAULTS])
def test_misuse_is_a_worded_fault(run, entry, use, options, message):
    with pytest.raises(ascendc.KernelError, match=rf"matmul_cases\.asc:\d+: .*{message}"):
        run(entry, use, numbers(M, K), numbers(K, N), filled(M, N), **options)


HEAD = """
#include "lib/matmul_intf.h"
using namespace matmul;
template <class T, CubeFormat format = CubeFormat::ND, TPosition position = TPosition::GM>
using Of = MatmulType<position, format, T>;
"""
CUBE_ONLY = """
__global__ void square(GM_ADDR x, GM_ADDR y) {
  TPipe pipe;
  GlobalTensor<float> a, c;
  a.SetGlobalBuffer((__gm__ float*)x), c.SetGlobalBuffer((__gm__ float*)y);
  TCubeTiling tiling;
  Matmul<Of<float>> mm;
  REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, &tiling);
  mm.SetOrgShape(8, 8, 8), mm.SetSingleShape(8, 8, 8), mm.SetTensorA(a), mm.SetTensorB(a), mm.IterateAll(c, 1);
  if ASCEND_IS_AIC CrossCoreSetFlag<2, PIPE_FIX>(0);
  if ASCEND_IS_AIV {
    TBuf<> row;
    pipe.InitBuffer(row, 32);
    CrossCoreWaitFlag(0);
    DataCopy(row.Get<float>(), c[8 * GetBlockIdx()], 8);
    PipeBarrier<PIPE_ALL>();
    DataCopy(c[64 + 8 * GetBlockIdx()], row.Get<float>(), 8);
  }
}
"""


@pytest.mark.slow
def test_with_cube_only_both_kinds_of_core_go_on(load_source, launch):
    a = numbers(8, 8)
    _, c = launch(load_source("#define ASCENDC_CUBE_ONLY" + HEAD + CUBE_ONLY).square, a, torch.zeros(10, 8))
    assert torch.equal(c, torch.cat([a @ a, (a @ a)[:2]]))


REFUSED = [
    {
        "Matmul<Of<half>, Of<float>> mm": "takes A and B of one type",
        "Matmul<Of<half>, Of<half>, Of<int32_t>> mm": "gives C as float",
        "Matmul<Of<half, CubeFormat::ND, TPosition::TSCM>, Of<half>, Of<half>> mm": "in L1 only as NZ",
    },
    {
        "Matmul<Of<bfloat16_t>>().SetBias(GlobalTensor<bfloat16_t>())": "takes a bias of float or half",
        "Matmul<Of<half>, Of<half>, Of<half>, Of<half>, CFG_NORM, MatmulCallBackFunc<GetBlockNum>> mm": "callbacks are",
        "Matmul<Of<half>>().IterateNBatch(1, 1, 1, false)": "IterateNBatch is not supported",
    },
]


@pytest.mark.slow
@pytest.mark.parametrize("uses", REFUSED)
def test_what_is_unsupported_is_a_worded_build_error(load_source, uses):
    with pytest.raises(ascendc.BuildError) as caught:
        load_source(HEAD + "".join(f"__global__ void k{n}(int*) {{ {use}; }}\n" for n, use in enumerate(uses)))
    for message in uses.values():
        caught.match(message)
