import numpy as np
import pytest

from language.harness.memory import Ub
from language.harness.statements import Statements

ALL = [*range(256)]
COUNTER = "SetMaskCount(); SetVectorMask<T>(0, 300)"


def in_both_repeats(lanes):
    return [*lanes, *(128 + lane for lane in lanes)]


# A statement, and the elements that a later call of two repeats writes under the mask that the statement leaves.
MASK_AFTER = {
    "": ALL,
    "SetVectorMask<T>(1, 6)": in_both_repeats([1, 2, 64]),
    "SetVectorMask<T>(0, 0)": [],
    "SetVectorMask<T>(70)": in_both_repeats(range(70)),
    "SetVectorMask<T>(128)": ALL,
    "SetVectorMask<T>(3); ResetMask()": ALL,
    "SetVectorMask<T>(3); Duplicate<T, false>(a, 0, MASK_PLACEHOLDER, 1, 1, 8)": in_both_repeats(range(3)),
    "SetVectorMask<T>(3); DataCopy(a, a[16], 16)": in_both_repeats(range(3)),
    "Duplicate(a, 0, 5, 1, 1, 8)": in_both_repeats(range(5)),
    "Duplicate(a, 0, 5, 0, 1, 8)": in_both_repeats(range(5)),
    "Duplicate(AT(float, a), 0, 64, 1, 1, 8)": in_both_repeats(range(64)),
    "uint64_t words[2] = {6, 1}; Adds(a, a, 0, words, 1, {})": in_both_repeats([1, 2, 64]),
    "SetVectorMask<T>(3); Adds(a, a, 0, 7)": ALL,
    COUNTER: [*range(300)],
    "SetMaskCount(); SetVectorMask<T>(300)": [*range(300)],
    "SetVectorMask<T, MaskMode::COUNTER>(300); SetMaskCount()": [*range(300)],
    "SetMaskCount(); SetVectorMask<T, MaskMode::COUNTER>(0, 7)": [*range(7)],
    f"{COUNTER}; Duplicate(a, 0, 200, 1, 1, 8)": [*range(200)],
    f"{COUNTER}; Adds<T, false>(a, a, 0, 7)": [*range(300)],
    f"{COUNTER}; Adds(a, a, 0, 7)": ALL,
    f"{COUNTER}; SetMaskNorm(); ResetMask()": ALL,
    f"{COUNTER}; SetMaskNorm()": in_both_repeats([2, 3, 5, 8]),
    "set_vector_mask(1, 6)": in_both_repeats([1, 2, 64]),
    "set_mask_count(); set_vector_mask(0, 300)": [*range(300)],
    "set_mask_count(); set_mask_norm()": ALL,
}


@pytest.fixture(scope="module")
def calls(build):
    fill = "Duplicate<T, false>(dst, 1, MASK_PLACEHOLDER, 2, 1, 8)"
    statements = {(before, "int16_t"): f"{before}; {fill}" for before in MASK_AFTER}
    statements["counted", "int16_t"] = f"{COUNTER}; Adds<T, false>(dst, dst, 1, 7)"
    statements["defaults", "int16_t"] = "Adds(dst, dst, 1, 128, 2, {}); Add(a, dst, dst, 128, 2, {})"
    return Statements(build, statements)


@pytest.mark.parametrize("before", MASK_AFTER)
def test_what_is_left_in_the_register(calls, before):
    after, _ = calls.run((before, "int16_t"), Ub(np.zeros(1024, "i2")), a=1024)
    assert np.flatnonzero(after.view("i2")).tolist() == MASK_AFTER[before]


def test_a_launch_starts_with_every_lane_on(calls):
    calls.run((COUNTER, "int16_t"), Ub(np.zeros(1024, "i2")))
    after, _ = calls.run(("", "int16_t"), Ub(np.zeros(1024, "i2")))
    assert np.flatnonzero(after.view("i2")).tolist() == ALL


def test_a_count_form_that_sets_no_mask_takes_the_counter(calls):
    after, _ = calls.run(("counted", "int16_t"), Ub(np.zeros(1024, "i2")))
    assert np.flatnonzero(after.view("i2")).tolist() == [*range(300)]


def test_strides_are_contiguous_by_default(calls):
    ub = Ub(np.arange(1024, dtype="i2"))
    with calls.must_match(("defaults", "int16_t"), ub, a=1024):
        ub.put(0, np.arange(1, 257, dtype="i2"))
        ub.put(1024, 2 * np.arange(1, 257, dtype="i2"))
