import numpy as np
import pytest

from language.harness.addressing import Lanes, Operand, masked
from language.harness.dtypes import DTYPES, FLOATS, raw
from language.harness.memory import DST, REGION, REPEAT, UB_BYTES, A, Ub
from language.harness.sampling import between, pick, seeded_rngs
from language.harness.statements import Statements

COMBINE = {"Sum": np.sum, "Max": np.max, "Min": np.min}
FIND = {"Max": np.argmax, "Min": np.argmin}
ORDERS = ["VALUE_INDEX", "INDEX_VALUE", "ONLY_VALUE", "ONLY_INDEX"]
STRIDES = "p.step, p.a_block, p.a_repeat"
WITH_INDEX = {"Sum": "", "Max": ", p.indexed != 0", "Min": ", p.indexed != 0"}
GROUPED = ["BlockReduceSum", "BlockReduceMax", "BlockReduceMin", "PairReduceSum"]
CALLS = {
    **{f"Reduce{how}": f"Reduce{how}(dst, a, a, p.n{index})" for how, index in WITH_INDEX.items()},
    **{
        f"Reduce{how} repeats": masked(f"Reduce{how}(dst, a, a, MASK, p.repeats, p.a_repeat{index})")
        for how, index in WITH_INDEX.items()
    },
    **{f"WholeReduce{how}": masked(f"WholeReduce{how}<T SETS>(dst, a, MASK, p.repeats, {STRIDES})") for how in COMBINE},
    **{
        f"WholeReduce{how} {order}": masked(
            f"WholeReduce{how}(dst, a, MASK, p.repeats, {STRIDES}, ReduceOrder::ORDER_{order})"
        )
        for how in FIND
        for order in ORDERS
    },
    **{name: masked(f"{name}<T SETS>(dst, a, p.repeats, MASK, {STRIDES})") for name in GROUPED},
    "RepeatReduceSum": "RepeatReduceSum(dst, a, p.repeats, p.low, 7, p.a_block, p.step, p.a_repeat)",
}


@pytest.fixture(scope="module")
def calls(build):
    return Statements(build, {(name, cxx): text for name, text in CALLS.items() for cxx in FLOATS})


def draw_image(rng, cxx, size=4 * REGION):
    """Small whole numbers, which tie often and whose sums are exact in any order. Some are infinite or NaN."""
    values = (rng.integers(-4, 5, size // DTYPES[cxx].itemsize) + pick(rng, -5, 0, 5)).astype(DTYPES[cxx])
    values[rng.random(len(values)) < pick(rng, 0, 0, 0.01, 0.7)] = pick(rng, np.inf, -np.inf, np.nan)
    return Ub(values)


def combined(how, values):
    return COMBINE[how](values.astype(float)).astype(values.dtype)


@pytest.mark.parametrize("cxx", FLOATS)
@pytest.mark.parametrize("how", COMBINE)
def test_a_tensor_reduces_to_its_first_element(calls, how, cxx):
    for rng in seeded_rngs(30, how, cxx):
        ub, dst, indexed = draw_image(rng, cxx, UB_BYTES), pick(rng, DST, A), how in FIND and pick(rng, False, True)
        count = pick(rng, 1, 7, 63, 64, 65, 1001, 19999)
        values = ub.get(A, DTYPES[cxx], count)
        with calls.must_match((f"Reduce{how}", cxx), ub, dst=dst, a=A, n=count, indexed=indexed):
            ub.put(dst, combined(how, values))
            if indexed:
                ub.put(dst + values.itemsize, FIND[how](values).astype(raw(cxx)))


def test_a_sum_is_not_taken_left_to_right(calls):
    after, _ = calls.run(("ReduceSum", "float"), Ub(np.full(20000, 0.1, "f4")), n=20000)
    assert after.view("f4")[0] == pytest.approx(2000, rel=1e-5)


@pytest.mark.parametrize("cxx", FLOATS)
@pytest.mark.parametrize("how", COMBINE)
def test_repeats_reduce_to_one_element(calls, how, cxx):
    dtype = DTYPES[cxx]
    width = REPEAT // dtype.itemsize
    for rng in seeded_rngs(60, how, cxx):
        ub, lanes = draw_image(rng, cxx), Lanes.draw(rng, width, has_register_form=False)
        a, indexed = Operand.draw(rng, A)._replace(block=1), how in FIND and pick(rng, False, True)
        if not any(map(len, lanes.on)):
            continue
        values = np.concatenate([ub.read(a.at(repeat, on, dtype), dtype) for repeat, on in enumerate(lanes.on)])
        positions = np.concatenate([repeat * width + on for repeat, on in enumerate(lanes.on)])
        dst = pick(rng, DST, a.start)
        with calls.must_match((f"Reduce{how} repeats", cxx), ub, dst=dst, a=a, indexed=indexed, **lanes.arguments):
            ub.put(dst, combined(how, values))
            if indexed:
                ub.put(dst + dtype.itemsize, positions[FIND[how](values)].astype(raw(cxx)))


def test_a_reduction_of_a_tensor_may_have_more_than_255_repeats(calls):
    after, _ = calls.run(("ReduceSum repeats", "float"), Ub(np.ones(300 * 64, "f4")), a=Operand(0), low=64, repeats=300)
    assert after.view("f4")[0] == 300 * 64


@pytest.mark.parametrize("cxx", FLOATS)
@pytest.mark.parametrize("name", [name for name in CALLS if name.startswith("Whole")])
def test_each_repeat_gives_a_result(calls, name, cxx):
    dtype, how = DTYPES[cxx], name[len("WholeReduce") :][:3]
    order = "ONLY_VALUE" if how == "Sum" else name.partition(" ")[2] or "VALUE_INDEX"
    for rng in seeded_rngs(40, name, cxx):
        ub, lanes = draw_image(rng, cxx), Lanes.draw(rng, REPEAT // dtype.itemsize, has_register_form=" " not in name)
        a, step = Operand.draw(rng, A), pick(rng, 1, 1, 0, 3)
        with calls.must_match((name, cxx), ub, dst=DST, a=a, step=step, **lanes.arguments):
            for repeat, on in enumerate(lanes.on):
                if len(on) == 0:
                    continue
                values = ub.read(a.at(repeat, on, dtype), dtype)
                value, lane = combined(how, values), on[FIND.get(how, np.argmax)(values)]
                parts = {
                    "VALUE_INDEX": [value, lane.astype(raw(cxx))],
                    "INDEX_VALUE": [lane.astype(raw(cxx)), value],
                    "ONLY_VALUE": [value],
                    "ONLY_INDEX": [lane.astype("u4")],
                }[order]
                for number, part in enumerate(parts):
                    ub.put(DST + (repeat * step * len(parts) + number) * part.itemsize, part)


@pytest.mark.parametrize("cxx", FLOATS)
@pytest.mark.parametrize("name", GROUPED)
def test_each_group_with_a_lane_on_gives_a_result(calls, name, cxx):
    dtype = DTYPES[cxx]
    width = REPEAT // dtype.itemsize
    groups = width // 2 if name == "PairReduceSum" else 8
    for rng in seeded_rngs(40, name, cxx):
        ub, lanes, in_place = draw_image(rng, cxx), Lanes.draw(rng, width), pick(rng, False, False, True)
        a, dst, step = (Operand(A), A, 1) if in_place else (Operand.draw(rng, A), DST, pick(rng, 1, 0, 3))
        with calls.must_match((name, cxx), ub, dst=dst, a=a, step=step, **lanes.arguments):
            for repeat, on in enumerate(lanes.on):
                values, owners = ub.read(a.at(repeat, on, dtype), dtype), on * groups // width
                for group in np.unique(owners):
                    address = dst + (repeat * step * groups + group) * dtype.itemsize
                    ub.put(address, combined(name[-3:], values[owners == group]))


@pytest.mark.parametrize("cxx", FLOATS)
def test_repeat_reduce_sum(calls, cxx):
    dtype = DTYPES[cxx]
    for rng in seeded_rngs(20, cxx):
        ub, a, step = draw_image(rng, cxx), Operand.draw(rng, A), between(rng, 0, 3)
        count, repeats = between(rng, 1, REPEAT // dtype.itemsize), between(rng, 1, 6)
        with calls.must_match(("RepeatReduceSum", cxx), ub, dst=DST, a=a, step=step, low=count, repeats=repeats):
            for repeat in range(repeats):
                values = ub.read(a.at(repeat, np.arange(count), dtype), dtype)
                ub.put(DST + repeat * step * dtype.itemsize, combined("Sum", values))


@pytest.mark.parametrize("name", CALLS)
def test_bad_arguments_fault(calls, name):
    calls.assert_survives_bad_arguments((name, "half"), step=1, indexed=True)
    calls.assert_survives_bad_arguments((name, "float"), step=1, counting=True)
