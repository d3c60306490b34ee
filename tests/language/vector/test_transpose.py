import numpy as np
import pytest

from language.harness.dtypes import MOVABLE, raw
from language.harness.memory import BLOCK, DST, A, C, Ub
from language.harness.sampling import between, pick, seeded_rngs
from language.harness.statements import VALID_ARGUMENTS, Statements

TYPES, SHORT = ["int8_t", "half", "float"], ["half", "int16_t", "uint16_t"]
TRANSPOSE = "Transpose(dst, a, scratch, {{p.batch, p.channels, p.height, p.width, TransposeType::TRANSPOSE_{}}})"
# The lists' blocks are numbered by the 32 integers at `c`.
BLOCKS = (
    "{0} to[16], from[16]; for (int i = 0; i < 16; ++i) {{ "
    "to[i] = dst[AT(uint32_t, c).GetValue(i) * 32 / sizeof(T)]{1}; "
    "from[i] = a[AT(uint32_t, c).GetValue(16 + i) * 32 / sizeof(T)]{1}; }} "
    "TransDataTo5HD<T>(to, from, {{p.dst_high != 0, p.src_high != 0, p.repeats, p.dst_step, p.src_step}})"
)
CALLS = {
    "square": (SHORT, "Transpose(dst, a)"),
    **{kind: (TYPES, TRANSPOSE.format(kind)) for kind in ("ND2ND_B16", "NCHW2NHWC", "NHWC2NCHW")},
    "tensor lists": (TYPES, BLOCKS.format("LocalTensor<T>", "")),
    "address lists": (TYPES, BLOCKS.format("uint64_t", ".GetPhyAddr()")),
    "UnPad": (MOVABLE, "UnPad(dst, a, {p.left, p.right}, scratch, UnPadTiling{p.height, p.width})"),
}


@pytest.fixture(scope="module")
def calls(build):
    return Statements(build, {(name, cxx): text for name, (types, text) in CALLS.items() for cxx in types})


@pytest.mark.parametrize("dst", [DST, A])
@pytest.mark.parametrize(("name", "cxx"), [*(("square", cxx) for cxx in SHORT), ("ND2ND_B16", "half")])
def test_sixteen_by_sixteen(calls, name, cxx, dst):
    ub = Ub.random_bytes(*seeded_rngs(1))
    with calls.must_match((name, cxx), ub, dst=dst, a=A):
        ub.put(dst, ub.get(A, "u2", 256).reshape(16, 16).T)


@pytest.mark.parametrize("cxx", TYPES)
@pytest.mark.parametrize("name", ["NCHW2NHWC", "NHWC2NCHW"])
def test_channels_move_last_or_first(calls, name, cxx):
    before, after = name.split("2")
    for rng in seeded_rngs(20, name, cxx):
        ub, dst, size = Ub.random_bytes(rng), pick(rng, DST, A), {axis: between(rng, 1, 6) for axis in "NCHW"}
        shape = [size[axis] for axis in before]
        arguments = {"batch": size["N"], "channels": size["C"], "height": size["H"], "width": size["W"]}
        with calls.must_match((name, cxx), ub, dst=dst, a=A, **arguments):
            ub.put(dst, np.einsum(f"{before}->{after}", ub.get(A, raw(cxx), np.prod(shape)).reshape(shape)))


@pytest.mark.parametrize("cxx", TYPES)
@pytest.mark.parametrize("name", ["tensor lists", "address lists"])
def test_columns_of_sixteen_blocks_become_rows(calls, name, cxx):
    dtype = raw(cxx)
    columns = np.arange(min(16, BLOCK // dtype.itemsize)) * dtype.itemsize
    for rng in seeded_rngs(30, name, cxx):
        ub, to, sources = Ub.random_bytes(rng), rng.permutation(32)[:16], rng.integers(32, size=16)
        ub.put(C, np.concatenate([to, sources]).astype("u4"))
        repeats, dst_step, src_step = between(rng, 0, 4), pick(rng, 0, 32, 40), pick(rng, 0, 1, 16)
        dst_high, src_high = rng.integers(2, size=2)
        half_block = 16 if dtype.itemsize == 1 else 0
        arguments = {"dst_high": dst_high, "src_high": src_high, "dst_step": dst_step, "src_step": src_step}
        with calls.must_match((name, cxx), ub, dst=DST, a=A, c=C, repeats=repeats, **arguments):
            for repeat in range(repeats):
                read = A + (sources[:, None] + repeat * src_step) * BLOCK + src_high * half_block + columns
                written = DST + (to[:, None] + repeat * dst_step) * BLOCK + dst_high * half_block + columns
                ub.write(written.ravel(), ub.read(read, dtype).T.ravel())


@pytest.mark.parametrize("cxx", MOVABLE)
def test_unpad_packs_the_rows(calls, cxx):
    for rng in seeded_rngs(20, cxx):
        ub, dst = Ub.random_bytes(rng), pick(rng, DST, A)
        height, width, right = between(rng, 1, 20), 16 * between(rng, 1, 5), between(rng, 0, 15)
        with calls.must_match(("UnPad", cxx), ub, dst=dst, a=A, height=height, width=width, right=right):
            ub.put(dst, ub.get(A, raw(cxx), height * width).reshape(height, width)[:, : width - right])


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("ND2ND_B16", {}, "Transpose: TRANSPOSE_ND2ND_B16 takes 16-bit data"),
        ("UnPad", {"left": 1, "width": 8}, "UnPad: .*Set leftPad to 0"),
        ("UnPad", {"right": 8, "width": 8}, "UnPad: rows of 8 elements cannot lose 8"),
    ],
)
def test_what_an_a2_lacks_faults(calls, name, arguments, message):
    calls.assert_faults((name, "float"), message, **VALID_ARGUMENTS, **arguments)


@pytest.mark.parametrize("name", CALLS)
def test_bad_arguments_fault(calls, name):
    calls.assert_survives_bad_arguments((name, "half"), batch=2, channels=2, height=4, width=16, right=1)


def test_a_size_that_would_wrap_around_to_zero_faults(calls):
    sizes = {"batch": 4, "channels": 1, "height": 2**15, "width": 2**15}
    calls.assert_faults(("NCHW2NHWC", "half"), "Transpose: UB overflow", **VALID_ARGUMENTS, **sizes)
