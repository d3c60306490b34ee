"""ascendc.matmul_tiling, and through it the algorithm that it shares with the C++ tilers."""

import random

import pytest
import torch

import ascendc

DTYPES = torch.float16, torch.bfloat16, torch.float32, torch.int8
SOURCE = """
#include "kernel_operator.h"
#include "kernel_tiling/kernel_tiling.h"
struct Outer { int8_t flag; TCubeTiling cube; };
__global__ void read(int32_t* out, TCubeTiling by_value, Outer outer, GM_ADDR tiling) {
  out[0] = by_value.singleCoreM;
  out[1] = outer.cube.Kb;
  out[2] = reinterpret_cast<__gm__ TCubeTiling*>(tiling)->usedCoreNum;
}
"""


def parts(extent, size):
    return -(-extent // size)


def up(size, unit=16):
    return parts(size, unit) * unit


def requests(seed, count=1500):
    rng = random.Random(seed)

    def size():
        return rng.choice([1, 16, 48, 128]) * rng.randint(1, rng.choice([4, 40, 3000]))

    for _ in range(count):
        yield rng, (size(), size(), size()), rng.choice(DTYPES), rng.choice([1, 2, 3, 8, 20, 24, 40, 48])


def fits(m, n, k, dtype):
    chip, row_bytes = ascendc.platform(), up(k * dtype.itemsize, 32)
    inputs_fit = up(m) * row_bytes <= chip.l0a_bytes and up(n) * row_bytes <= chip.l0b_bytes
    return inputs_fit and 4 * up(m) * up(n) <= chip.l0c_bytes


def test_one_core_gets_exactly_the_shape():
    for rng, shape, dtype, _ in requests(1):
        original = [size + rng.randrange(9) for size in (*shape, shape[2])]
        t = ascendc.matmul_tiling(*shape, dtype, org_shape=original)
        assert [t.M, t.N, t.Ka, t.Kb] == original
        assert (t.singleCoreM, t.singleCoreN, t.singleCoreK, t.usedCoreNum) == (*shape, 1)


def test_parts_cover_the_product_and_are_equal_whenever_they_can_be():
    for rng, (m, n, k), dtype, cores in requests(2):
        t = ascendc.matmul_tiling(m, n, k, dtype, cores=cores, base=rng.choice([None, (128, 128), (1, 32)]))
        assert (t.M, t.N, t.Ka, t.Kb, t.singleCoreK) == (m, n, k, k, k)
        assert t.singleCoreM <= m
        assert t.singleCoreN <= n
        assert t.usedCoreNum == parts(m, t.singleCoreM) * parts(n, t.singleCoreN) <= cores
        if m * n % cores == 0:
            assert t.singleCoreM * t.singleCoreN * cores == m * n
            assert t.usedCoreNum == cores


def test_uneven_parts_keep_the_cores_busy():
    t = ascendc.matmul_tiling(4099, 4099, 64, torch.float16, cores=48)
    assert t.singleCoreM * t.singleCoreN * 48 < 1.05 * 4099**2
    assert t.singleCoreM % 16 == t.singleCoreN % 16 == 0


def test_chosen_base_sizes_are_modest_and_fit():
    for _, shape, dtype, cores in requests(3):
        t = ascendc.matmul_tiling(*shape, dtype, cores=cores)
        base = t.baseM, t.baseN, t.baseK
        for size, extent in zip(base, (t.singleCoreM, t.singleCoreN, t.singleCoreK), strict=True):
            assert size % 16 == 0
            assert 0 < size <= up(extent)
        assert fits(*base, dtype)
        assert 12 * t.baseM * t.baseN <= ascendc.platform().ub_bytes // 2


def test_fixed_base_sizes_are_kept_or_refused_only_if_they_cannot_fit():
    refusals = 0
    for rng, shape, dtype, cores in requests(4):
        base = [rng.choice([None, 1, 24, 128, 256, 1024]) for _ in range(3)]
        if fits(*(size or 16 for size in base), dtype):
            t = ascendc.matmul_tiling(*shape, dtype, cores=cores, base=base)
            got = t.baseM, t.baseN, t.baseK
            assert all(size in (None, kept) for size, kept in zip(base, got, strict=True))
            assert fits(*got, dtype)
        else:
            refusals += 1
            with pytest.raises(ValueError, match=r"base tile of .* needs \d+ bytes of L0[ABC], which has"):
                ascendc.matmul_tiling(*shape, dtype, cores=cores, base=base)
    assert refusals > 100


def test_alignment_holds_for_every_part_but_a_whole_axis():
    for rng, (m, n, k), dtype, cores in requests(5):
        align = rng.choice([8, 64]), rng.choice([1, 48])
        t = ascendc.matmul_tiling(m, n, k, dtype, cores=cores, align=align)
        assert t.singleCoreM == m or t.singleCoreM % align[0] == 0
        assert t.singleCoreN == n or t.singleCoreN % align[1] == 0
        assert t.usedCoreNum <= cores


def test_the_other_options():
    t = ascendc.matmul_tiling(100, 512, 8, torch.half, cores=9, single_shape=(64,), bias=True, traverse="n")
    assert (t.singleCoreM, t.singleCoreN, t.usedCoreNum, t.isBias, t.iterateOrder) == (64, 128, 8, 1, 1)
    plain = ascendc.matmul_tiling(64, 64, 64, torch.int8)
    options = {"transpose_a": True, "transpose_b": True, "out_dtype": torch.half, "base": (-1, None)}
    assert bytes(ascendc.matmul_tiling(64, 64, 64, torch.int8, **options)) == bytes(plain)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"m": 0}, ValueError, "for m, but got 0"),
        ({"k": 2**31}, ValueError, "for k, but got 2147483648"),
        ({"n": 64.0}, TypeError, "an integer for n"),
        ({"n": [64]}, TypeError, "an integer for n"),
        ({"m": torch.tensor(64)}, TypeError, "an integer for m"),
        ({"dtype": torch.float64}, TypeError, "cube unit multiplies"),
        ({"out_dtype": torch.int32}, TypeError, "out_dtype is torch.int32"),
        ({"cores": 0}, ValueError, "for cores"),
        ({"cores": 10**6}, ValueError, "for 1000000 cores"),
        ({"bias": torch.ones(64)}, TypeError, "True or False for bias"),
        ({"base": 16}, TypeError, "a tuple of sizes for base"),
        ({"base": (16,) * 4}, ValueError, "at most 3 sizes"),
        ({"base": (0,)}, ValueError, "each size in base"),
        ({"base": (2**31 - 1,) * 3}, ValueError, "fits no memory"),
        ({"single_shape": (16, 16), "cores": 15}, ValueError, "Give more cores"),
        ({"traverse": "k"}, ValueError, "for traverse"),
    ],
)
def test_bad_input(change, error, words):
    good = {"m": 64, "n": 64, "k": 64, "dtype": torch.half}
    ascendc.matmul_tiling(**good)  # The cache must not let an equal value of another type through.
    with pytest.raises(error, match=words):
        ascendc.matmul_tiling(**good | change)


def test_a_kernel_takes_it_by_value_in_a_struct_and_as_tiling_data(load_source):
    kernels, out = load_source(SOURCE), torch.zeros(3, dtype=torch.int32).npu()
    t = ascendc.matmul_tiling(96, 16, 40, torch.half, cores=3)
    kernels.read[1](out, t, kernels.struct("Outer")(flag=1, cube=t), t)
    assert out.tolist() == [32, 40, 3]
    fields = kernels.struct("TCubeTiling").fields
    assert bytes(kernels.struct("TCubeTiling")(**{name: getattr(t, name) for name in fields})) == bytes(t)
