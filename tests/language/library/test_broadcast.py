import numpy as np
import pytest

from language.harness.addressing import Operand
from language.harness.dtypes import MOVABLE, raw
from language.harness.memory import DST, A, Ub
from language.harness.sampling import between, pick, seeded_rngs
from language.harness.statements import VALID_ARGUMENTS, Statements

TYPES = ["int8_t", "uint8_t", *MOVABLE]
SHAPES = (
    "const uint32_t to[2] = {uint32_t(p.rows), uint32_t(p.width)}, "
    "from[2] = {uint32_t(p.src_rows), uint32_t(p.src_width)}"
)
CALLS = {
    "Brcb": (MOVABLE, "Brcb(dst, a, p.repeats, {p.dst_block, p.dst_repeat})"),
    "axis 0": (TYPES, f"{SHAPES}; BroadCast<T, 2, 0>(dst, a, to, from, scratch)"),
    "axis 1": (TYPES, f"{SHAPES}; Broadcast<T, 2, 1>(dst, a, to, from, scratch)"),
    "rank 1": (TYPES, f"{SHAPES}; Broadcast<T, 1, 0>(dst, a, to + 1, from + 1)"),
}


@pytest.fixture(scope="module")
def calls(build):
    return Statements(build, {(name, cxx): text for name, (types, text) in CALLS.items() for cxx in types})


def shapes(target, source):
    return dict(zip(["rows", "width", "src_rows", "src_width"], [*target, *source], strict=True))


@pytest.mark.parametrize("cxx", MOVABLE)
def test_brcb_fills_a_block_with_each_element(calls, cxx):
    dtype = raw(cxx)
    for rng in seeded_rngs(30, cxx):
        ub, dst, repeats = Ub.random_bytes(rng), Operand.draw(rng, DST), between(rng, 0, 9)
        with calls.must_match(("Brcb", cxx), ub, dst=dst, a=A, repeats=repeats):
            for repeat, eight in enumerate(ub.get(A, dtype, 8 * repeats).reshape(-1, 8)):
                filled = eight.repeat(32 // dtype.itemsize)
                ub.write(dst.at(repeat, np.arange(len(filled)), dtype), filled)


@pytest.mark.parametrize("cxx", TYPES)
@pytest.mark.parametrize("name", ["axis 0", "axis 1", "rank 1"])
def test_an_axis_of_length_one_stretches(calls, name, cxx):
    for rng in seeded_rngs(20, name, cxx):
        rows, width = 1 if name == "rank 1" else between(rng, 1, 20), between(rng, 1, 100)
        stretched = (1, width) if name == "axis 0" else (rows, 1)
        ub, dst, source = (
            Ub.random_bytes(rng),
            pick(rng, DST, A),
            pick(rng, stretched, stretched, (1, 1), (rows, width)),
        )
        with calls.must_match((name, cxx), ub, dst=dst, a=A, **shapes((rows, width), source)):
            ub.put(dst, np.broadcast_to(ub.get(A, raw(cxx), np.prod(source)).reshape(source), (rows, width)))


@pytest.mark.parametrize(
    ("axis", "target", "source"),
    [(0, [4, 8], [4, 1]), (1, [4, 8], [1, 8]), (1, [4, 1], [4, 8]), (0, [4, 8], [2, 8]), (1, [4, 8], [3, 1])],
)
def test_shapes_that_do_not_stretch_fault(calls, axis, target, source):
    message = f"BroadCast: {source} does not stretch to {target} along axis {axis}".replace("[", r"\[")
    calls.assert_faults((f"axis {axis}", "float"), message, **VALID_ARGUMENTS, **shapes(target, source))


def test_a_size_that_wraps_around_64_bits_faults(calls):
    calls.assert_faults(
        ("axis 1", "float"), "BroadCast: UB overflow", **VALID_ARGUMENTS, **shapes((2**31, 2**31), (1, 1))
    )


@pytest.mark.parametrize("cxx", ["half", "float"])
@pytest.mark.parametrize("name", CALLS)
def test_bad_arguments_fault(calls, name, cxx):
    calls.assert_survives_bad_arguments((name, cxx), **shapes((4, 16), (1, 1)))
