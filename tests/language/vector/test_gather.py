import numpy as np
import pytest

from language.harness.addressing import UNARY, Lanes, Operand, draw_target, masked
from language.harness.dtypes import MOVABLE, raw
from language.harness.memory import BLOCK, DST, REGION, REPEAT, UB_BYTES, A, B, C, Ub
from language.harness.sampling import between, pick, seeded_rngs
from language.harness.statements import VALID_ARGUMENTS, Statements

PATTERNS = {1: "10", 2: "01", 3: "1000", 4: "0100", 5: "0010", 6: "0001", 7: "1"}
KEEP = (
    "uint64_t kept = 99; GatherMask(dst, a, {}, p.counts != 0, p.n, {{p.a_block, p.repeats, p.a_repeat, p.b_repeat}}, "
    "kept); AT(uint64_t, c).SetValue(0, kept)"
)


@pytest.fixture(scope="module")
def calls(build):
    statements = {}
    for cxx in MOVABLE:
        statements |= {
            ("Copy", cxx): masked(f"Copy<T SETS>(dst, a, MASK, p.repeats, {UNARY})"),
            ("Gather", cxx): "Gather(dst, a, AT(uint32_t, b), p.base, p.n)",
            ("Gather repeats", cxx): masked("Gather(dst, a, AT(uint32_t, b), p.base, MASK, p.repeats, p.dst_repeat)"),
            ("by number", cxx): KEEP.format("uint8_t(p.pattern)"),
            ("by bits", cxx): KEEP.format(f"AT({raw(cxx).name}_t, b)"),
        }
    return Statements(build, statements)


@pytest.mark.parametrize("cxx", MOVABLE)
def test_copy(calls, cxx):
    dtype = raw(cxx)
    for rng in seeded_rngs(40, cxx):
        ub, lanes, a = Ub.random_bytes(rng), Lanes.draw(rng, REPEAT // dtype.itemsize), Operand.draw(rng, A)
        dst = draw_target(rng, a)
        with calls.must_match(("Copy", cxx), ub, dst=dst, a=a, **lanes.arguments):
            for repeat, on in enumerate(lanes.on):
                ub.write(dst.at(repeat, on, dtype), ub.read(a.at(repeat, on, dtype), dtype))


def test_the_repeat_strides_of_copy_exceed_eight_bits(calls):
    ub = Ub(np.arange(REGION, dtype="u4"))
    with calls.must_match(("Copy", "float"), ub, dst=Operand(0, 1, 300), a=Operand(BLOCK, 1, 400), low=8, repeats=2):
        ub.put(0, ub.get(BLOCK, "u4", 8))
        ub.put(300 * BLOCK, ub.get(401 * BLOCK, "u4", 8))


def draw_offsets(rng, dtype):
    """An image with offsets at B, those offsets, and a base."""
    ub, offsets = Ub.random_bytes(rng), rng.integers(1024, size=1024, dtype="u4") * dtype.itemsize
    ub.put(B, offsets)
    return ub, offsets, between(rng, 0, 40) * dtype.itemsize


@pytest.mark.parametrize("cxx", MOVABLE)
def test_offsets_count_bytes(calls, cxx):
    dtype = raw(cxx)
    width = REPEAT // dtype.itemsize
    for rng in seeded_rngs(30, cxx):
        ub, offsets, base = draw_offsets(rng, dtype)
        dst, count = pick(rng, (DST, between(rng, 0, 1024)), (A, between(rng, 1, width)))
        with calls.must_match(("Gather", cxx), ub, dst=dst, a=A, b=B, base=base, n=count):
            ub.put(dst, ub.read(A + base + offsets[:count], dtype))


@pytest.mark.parametrize("cxx", MOVABLE)
def test_gather_by_repeats(calls, cxx):
    dtype = raw(cxx)
    width = REPEAT // dtype.itemsize
    for rng in seeded_rngs(40, cxx):
        (ub, offsets, base), lanes = draw_offsets(rng, dtype), Lanes.draw(rng, width, has_register_form=False)
        dst = Operand.draw(rng, DST)._replace(block=1)
        with calls.must_match(("Gather repeats", cxx), ub, dst=dst, a=A, b=B, base=base, **lanes.arguments):
            for repeat, on in enumerate(lanes.on):
                ub.write(dst.at(repeat, on, dtype), ub.read(A + base + offsets[repeat * width + on], dtype))


@pytest.mark.parametrize("cxx", ["half", "float"])
@pytest.mark.parametrize("name", ["Gather", "Gather repeats"])
def test_an_offset_may_reach_the_last_element_of_ub_and_no_further(calls, name, cxx):
    ub, last = Ub.random_bytes(*seeded_rngs(1), UB_BYTES), UB_BYTES - raw(cxx).itemsize
    arguments = {**VALID_ARGUMENTS, "n": 4, "low": 4, "repeats": 1}
    offsets = np.array([0, 0, last - A, 0], "u4")
    ub.put(B, offsets)
    with calls.must_match((name, cxx), ub, **arguments):
        ub.put(DST, ub.read(A + offsets, raw(cxx)))
    for offset in (last - A + 1, UB_BYTES, 2**31, 2**32 - A - 4):
        ub.put(B + 8, np.uint32(offset))
        calls.assert_faults((name, cxx), f"Gather: offset 2 is {offset} bytes, which leaves UB", ub, **arguments)


def test_the_offsets_of_lanes_that_are_off_are_not_looked_at(calls):
    ub = Ub(np.full(REGION, 2**31, "u4"))
    ub.put(B + 4, np.uint32(8))
    ub.put(A + 8, np.uint32(7))
    with calls.must_match(("Gather repeats", "float"), ub, **{**VALID_ARGUMENTS, "form": 1, "low": 0b10, "repeats": 1}):
        ub.put(DST + 4, np.uint32(7))


@pytest.mark.parametrize("cxx", MOVABLE)
@pytest.mark.parametrize("name", ["by number", "by bits"])
def test_gather_mask_packs_what_it_keeps(calls, name, cxx):
    dtype = raw(cxx)
    for rng in seeded_rngs(50, name, cxx):
        ub, pattern, repeats = Ub.random_bytes(rng), int(rng.integers(1, 8)), between(rng, 0, 5)
        counts, count, in_place = pick(rng, False, True), between(rng, 1, 300), pick(rng, False, False, True)
        lanes = np.arange(count if counts else REPEAT // dtype.itemsize)
        a = Operand(A, 1, -(-len(lanes) * dtype.itemsize // BLOCK)) if in_place else Operand.draw(rng, A)
        dst, b = A if in_place else DST, Operand(B, repeat=between(rng, 0, 3))
        arguments = {"pattern": pattern, "counts": counts, "n": count, "repeats": repeats}
        with calls.must_match((name, cxx), ub, dst=dst, a=a, b=b, c=C, **arguments):
            kept = np.zeros(0, dtype)
            for repeat in range(repeats):
                if name == "by bits":
                    chosen = ub.bits(B + repeat * b.repeat * BLOCK, len(lanes))
                else:
                    chosen = np.resize([bit == "1" for bit in PATTERNS[pattern]], len(lanes))
                kept = np.append(kept, ub.read(a.at(repeat, lanes[chosen], dtype), dtype))
            ub.put(dst, kept)
            ub.put(C, np.uint64(len(kept)))


@pytest.mark.parametrize("pattern", [0, 8, 255])
def test_there_are_seven_patterns(calls, pattern):
    calls.assert_faults(
        ("by number", "float"), f"GatherMask: there is no pattern {pattern}", pattern=pattern, **VALID_ARGUMENTS
    )


@pytest.mark.parametrize("cxx", ["half", "float"])
@pytest.mark.parametrize("name", ["Copy", "Gather", "Gather repeats", "by number", "by bits"])
def test_bad_arguments_fault(calls, name, cxx):
    calls.assert_survives_bad_arguments((name, cxx), Ub(np.full(REGION, 4, "u4")), pattern=2, counts=cxx == "half")
