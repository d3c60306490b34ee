import operator

import numpy as np
import pytest

from language.harness.addressing import BINARY, IN_REGISTER, UNARY, Lanes, Operand, draw_target, masked
from language.harness.dtypes import DTYPES, FLOATS, raw
from language.harness.memory import DST, REGION, REPEAT, A, B, C, Ub
from language.harness.sampling import between, edge_values, pick, seeded_rngs
from language.harness.statements import VALID_ARGUMENTS, Statements

RELATIONS = {name: getattr(operator, name.lower()) for name in ["LT", "GT", "EQ", "LE", "GE", "NE"]}
DECLARATIONS = f"""
__aicore__ inline CMPMODE Relation(int64_t number) {{
  {" ".join(f"if (number == {number}) return CMPMODE::{name};" for number, name in enumerate(RELATIONS))}
  return CMPMODE::EQ;
}}
"""
EQ = list(RELATIONS).index("EQ")
COMPARABLE, BITS_OUT = [*FLOATS, "int32_t"], "AT(uint8_t, dst)"
SECOND_SOURCES = {
    "TENSOR_TENSOR_MODE": "b, SELMODE::VSEL_TENSOR_TENSOR_MODE",
    "CMPMASK_SPR": "b, SELMODE::VSEL_CMPMASK_SPR",
    "TENSOR_SCALAR_MODE": "b.GetValue(0), SELMODE::VSEL_TENSOR_SCALAR_MODE",
}
SHAPE = "scratch, {p.rows, p.width, p.pitch}"
CALLS = {
    "Compare": (COMPARABLE, f"Compare({BITS_OUT}, a, b, Relation(p.mode), p.n)"),
    "CompareScalar": (COMPARABLE, f"CompareScalar({BITS_OUT}, a, b.GetValue(0), Relation(p.mode), p.n)"),
    "Compare repeats": (
        COMPARABLE,
        masked(f"Compare<T, uint8_t SETS>({BITS_OUT}, a, b, Relation(p.mode), MASK, p.repeats, {BINARY})"),
    ),
    "CompareScalar repeats": (
        COMPARABLE,
        masked(
            f"CompareScalar<T, uint8_t SETS>({BITS_OUT}, a, b.GetValue(0), Relation(p.mode), MASK, p.repeats, {UNARY})"
        ),
    ),
    **{mode: (FLOATS, f"Select(dst, AT(uint8_t, c), a, {b}, p.n)") for mode, b in SECOND_SOURCES.items()},
    **{
        f"{mode} repeats": (
            FLOATS,
            masked(f"Select<T, uint32_t SETS>(dst, AT(uint32_t, c), a, {b}, MASK, p.repeats, {BINARY})"),
        )
        for mode, b in SECOND_SOURCES.items()
    },
    "tensor first": (FLOATS, f"SelectWithBytesMask(dst, a, b.GetValue(0), AT(uint8_t, c), {SHAPE})"),
    "scalar first": (FLOATS, f"SelectWithBytesMask(dst, b.GetValue(0), a, AT(uint16_t, c), {SHAPE})"),
}


@pytest.fixture(scope="module")
def calls(build):
    statements = {(name, cxx): text for name, (types, text) in CALLS.items() for cxx in types}
    statements["two tensors", "float"] = "Select(dst, scratch, a, b, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64)"
    return Statements(build, statements, DECLARATIONS)


@pytest.mark.parametrize("cxx", COMPARABLE)
@pytest.mark.parametrize("name", [name for name in CALLS if name.startswith("Compare")])
def test_each_repeat_appends_a_bit_per_lane_whatever_the_mask(calls, name, cxx):
    dtype = DTYPES[cxx]
    every = np.arange(REPEAT // dtype.itemsize)
    for rng in seeded_rngs(60, name, cxx):
        ub, lanes = Ub(rng.choice(edge_values(dtype), 4 * REGION // dtype.itemsize)), Lanes.draw(rng, len(every))
        a, b = (Operand.draw(rng, start) if name.endswith("repeats") else Operand(start) for start in (A, B))
        dst, mode = Operand.draw(rng, DST), rng.integers(6) if cxx in FLOATS else EQ
        count = len(lanes.on) * len(every)
        with calls.must_match((name, cxx), ub, dst=dst, a=a, b=b, mode=mode, n=count, **lanes.arguments):
            for repeat in range(len(lanes.on)):
                right = ub.read(b.start if "Scalar" in name else b.at(repeat, every, dtype), dtype)
                holds = list(RELATIONS.values())[mode](ub.read(a.at(repeat, every, dtype), dtype), right)
                ub.put(dst.start + repeat * len(every) // 8, np.packbits(holds, bitorder="little"))


@pytest.mark.parametrize("cxx", FLOATS)
@pytest.mark.parametrize("mode", SECOND_SOURCES)
def test_select_by_count(calls, mode, cxx):
    for rng in seeded_rngs(20, mode, cxx):
        ub, count, dst = Ub.random_bytes(rng), between(rng, 0, 700), pick(rng, DST, A, B)
        with calls.must_match((mode, cxx), ub, dst=dst, a=A, b=B, c=C, n=count):
            bits = np.resize(ub.bits(C, REPEAT // raw(cxx).itemsize if mode == "CMPMASK_SPR" else count), count)
            otherwise = ub.get(B, raw(cxx), 1 if "SCALAR" in mode else count)
            ub.put(dst, np.where(bits, ub.get(A, raw(cxx), count), otherwise))


@pytest.mark.parametrize("cxx", FLOATS)
@pytest.mark.parametrize("mode", SECOND_SOURCES)
def test_select_by_repeats(calls, mode, cxx):
    dtype = raw(cxx)
    width = REPEAT // dtype.itemsize
    for rng in seeded_rngs(60, mode, cxx):
        ub, lanes, a, b = Ub.random_bytes(rng), Lanes.draw(rng, width), Operand.draw(rng, A), Operand.draw(rng, B)
        dst, bits, scalar = draw_target(rng, pick(rng, a, b)), ub.bits(C, 6 * width), ub.read(b.start, dtype)
        with calls.must_match((f"{mode} repeats", cxx), ub, dst=dst, a=a, b=b, c=C, **lanes.arguments):
            for repeat, on in enumerate(lanes.on):
                takes_first = bits[on if mode == "CMPMASK_SPR" else repeat * width + on]
                otherwise = scalar if "SCALAR" in mode else ub.read(b.at(repeat, on, dtype), dtype)
                chosen = np.where(takes_first, ub.read(a.at(repeat, on, dtype), dtype), otherwise)
                ub.write(dst.at(repeat, on, dtype), chosen)


@pytest.mark.parametrize("cxx", FLOATS)
@pytest.mark.parametrize(("name", "flag"), [("tensor first", "u1"), ("scalar first", "u2")])
def test_a_mask_element_of_zero_takes_the_first_source(calls, name, flag, cxx):
    for rng in seeded_rngs(20, name, cxx):
        rows, width, dst = between(rng, 1, 6), 16 * between(rng, 1, 5), pick(rng, DST, A)
        ub, pitch = Ub.random_bytes(rng), -(-width // 32) * 32 + pick(rng, 0, 32)
        flags = rng.choice(np.array([0, 0, 1, np.iinfo(flag).max // 2 + 1], flag), (rows, pitch))
        ub.put(C, flags)
        with calls.must_match((name, cxx), ub, dst=dst, a=A, b=B, c=C, rows=rows, width=width, pitch=pitch):
            tensor, scalar = ub.get(A, raw(cxx), rows * width).reshape(rows, width), ub.read(B, raw(cxx))
            first, second = (tensor, scalar) if name == "tensor first" else (scalar, tensor)
            ub.put(dst, np.where(flags[:, :width] == 0, first, second))


@pytest.mark.parametrize("mode", [mode for mode in range(6) if mode != EQ])
@pytest.mark.parametrize("name", [name for name in CALLS if name.startswith("Compare")])
def test_integers_are_compared_only_for_equality(calls, name, mode):
    calls.assert_faults((name, "int32_t"), r"Compare\w*: .*only with CMPMODE::EQ", mode=mode, **VALID_ARGUMENTS)


def test_the_scalar_mode_refuses_two_tensors(calls):
    calls.assert_faults(("two tensors", "float"), "Select: .*use VSEL_TENSOR_TENSOR_MODE")


def test_with_no_lane_on_select_reads_no_bits(calls):
    ub, arguments = Ub(np.arange(REGION, dtype="f4")), {**VALID_ARGUMENTS, "c": 2**31, "form": IN_REGISTER, "low": 0}
    after, _ = calls.run(("TENSOR_TENSOR_MODE repeats", "float"), ub, **arguments)
    assert np.array_equal(after, ub.bytes)


@pytest.mark.parametrize("cxx", FLOATS)
@pytest.mark.parametrize("name", CALLS)
def test_bad_arguments_fault(calls, name, cxx):
    calls.assert_survives_bad_arguments((name, cxx), rows=2, width=32, pitch=32)
