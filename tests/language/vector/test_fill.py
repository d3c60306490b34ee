import numpy as np
import pytest

from language.harness.addressing import Lanes, Operand, masked
from language.harness.dtypes import DTYPES, MOVABLE, NUMBERS, raw
from language.harness.memory import BLOCK, DST, REPEAT, C, Ub
from language.harness.sampling import between, seeded_rngs
from language.harness.statements import Statements

SCALAR, STRIDES = "AT(T, c).GetValue(0)", "p.repeats, p.dst_block, p.dst_repeat"
IN_GM = ["half", "float", "int8_t", "int32_t", "int64_t"]
CALLS = {
    "Duplicate": (MOVABLE, f"Duplicate(dst, {SCALAR}, p.n)"),
    "Duplicate repeats": (MOVABLE, masked(f"Duplicate<T SETS>(dst, {SCALAR}, MASK, {STRIDES})")),
    "CreateVecIndex": (NUMBERS, f"CreateVecIndex(dst, {SCALAR}, p.n)"),
    "CreateVecIndex repeats": (NUMBERS, masked(f"CreateVecIndex(dst, {SCALAR}, MASK, {STRIDES})")),
    "ArithProgression": (NUMBERS, f"ArithProgression(dst, {SCALAR}, AT(T, c).GetValue(1), p.n)"),
    "InitGlobalMemory": (IN_GM, f"InitGlobalMemory(gm[p.first], p.n, {SCALAR})"),
    "InitOutput": (IN_GM, f"InitOutput<T>(gm[p.first], p.n, {SCALAR})"),
    "InitOutput of zeros": (IN_GM, "InitOutput<T>(gm[p.first], p.n)"),
}


@pytest.fixture(scope="module")
def calls(build):
    return Statements(build, {(name, cxx): text for name, (types, text) in CALLS.items() for cxx in types})


def progression(ub, cxx, positions, step):
    wide = "f4" if DTYPES[cxx].kind == "f" else "i8"
    return (ub.read(C, DTYPES[cxx]).astype(wide) + positions.astype(wide) * np.array(step, wide)).astype(DTYPES[cxx])


@pytest.mark.parametrize("cxx", MOVABLE)
def test_duplicate(calls, cxx):
    for rng in seeded_rngs(40, cxx):
        ub, count, dst = Ub.random_bytes(rng), between(rng, 0, 700), Operand.draw(rng, DST)
        with calls.must_match(("Duplicate", cxx), ub, dst=dst, c=C, n=count):
            ub.put(dst.start, np.full(count, ub.read(C, raw(cxx))))
        ub, lanes = Ub.random_bytes(rng), Lanes.draw(rng, REPEAT // raw(cxx).itemsize)
        with calls.must_match(("Duplicate repeats", cxx), ub, dst=dst, c=C, **lanes.arguments):
            for repeat, on in enumerate(lanes.on):
                ub.write(dst.at(repeat, on, raw(cxx)), ub.read(C, raw(cxx)))


@pytest.mark.parametrize("cxx", NUMBERS)
@pytest.mark.parametrize("name", ["CreateVecIndex", "ArithProgression"])
def test_progressions(calls, name, cxx):
    for rng in seeded_rngs(20, name, cxx):
        ub, count = Ub.random_numbers(rng, DTYPES[cxx]), between(rng, 0, 3000)
        step = ub.get(C, DTYPES[cxx], 2)[1] if name == "ArithProgression" else 1
        with calls.must_match((name, cxx), ub, dst=BLOCK, c=C, n=count):
            ub.put(BLOCK, progression(ub, cxx, np.arange(count), step))


@pytest.mark.parametrize("cxx", NUMBERS)
def test_an_index_counts_the_lanes_that_are_off(calls, cxx):
    width = REPEAT // DTYPES[cxx].itemsize
    for rng in seeded_rngs(40, cxx):
        ub, dst = Ub.random_numbers(rng, DTYPES[cxx]), Operand.draw(rng, DST)
        lanes = Lanes.draw(rng, width, has_register_form=False)
        with calls.must_match(("CreateVecIndex repeats", cxx), ub, dst=dst, c=C, **lanes.arguments):
            for repeat, on in enumerate(lanes.on):
                ub.write(dst.at(repeat, on, DTYPES[cxx]), progression(ub, cxx, repeat * width + on, 1))


@pytest.mark.parametrize("cxx", IN_GM)
@pytest.mark.parametrize("name", ["InitGlobalMemory", "InitOutput", "InitOutput of zeros"])
def test_filling_gm(calls, name, cxx):
    for rng in seeded_rngs(10, name, cxx):
        ub, gm, first, count = Ub.random_bytes(rng), Ub.random_bytes(rng), between(rng, 0, 9), between(rng, 0, 3001)
        value = 0 if name.endswith("zeros") else ub.read(C, raw(cxx))
        with calls.must_match((name, cxx), ub, gm, c=C, first=first, n=count):
            gm.put(first * raw(cxx).itemsize, np.full(count, value, raw(cxx)))
    calls.assert_faults((name, cxx), r"Init\w+: .*device memory", n=-1)


@pytest.mark.parametrize("name", [name for name in CALLS if not name.startswith("Init")])
def test_bad_arguments_fault(calls, name):
    calls.assert_survives_bad_arguments((name, "half"))
    calls.assert_survives_bad_arguments((name, "int32_t"), counting=True)
