import numpy as np
import pytest

from language.harness.dtypes import DTYPES, FLOATS, raw
from language.harness.memory import DST, REGION, UB_BYTES, A, B, C, Ub, whole_blocks
from language.harness.sampling import between, edge_values, pick, seeded_rngs
from language.harness.statements import VALID_ARGUMENTS, Statements

RECORD, LIST_BYTES = 8, 2048
LISTS = (
    "uint16_t lengths[4] = {uint16_t(p.n0), uint16_t(p.n1), uint16_t(p.n2), uint16_t(p.n3)}; "
    "MrgSortSrcList<T> lists(a, AT(T, second), AT(T, third), AT(T, fourth))"
)
REPORT = "for (int i = 0; i < 4; ++i) AT(uint32_t, c).SetValue(i, taken[i])"
TOP = "(dst, AT(int32_t, where), a, {}, {}, scratch, p.k, TopkTiling{{}}, {{p.rows, p.pitch, p.n}}, p.smallest == 0)"
CALLS = {
    "Sort32": "Sort32(dst, a, AT(uint32_t, b), p.repeats)",
    "Sort in groups": "Sort<T, false>(dst, a, AT(uint32_t, b), a, p.repeats)",
    "Sort in full": "LocalTensor<T> all; Concat(all, a, a, p.repeats); "
    "Sort<T, true>(dst, all, AT(uint32_t, b), a, p.repeats)",
    "Extract": "Extract(dst, AT(uint32_t, b), a, p.repeats)",
    "MrgSort": f"{LISTS}; MrgSort(dst, lists, MrgSort4Info(lengths, p.suspends != 0, p.valid, p.repeats)); "
    f"uint16_t taken[4]; GetMrgSortResult(taken[0], taken[1], taken[2], taken[3]); {REPORT}",
    "MrgSort with counts": f"{LISTS}; uint32_t taken[4]; "
    f"MrgSort<T, true>(dst, lists, lengths, taken, p.valid, 1); {REPORT}",
    "TopK": "TopK<T>" + TOP.format("{}", "{}"),
    "TopK of given indices": "TopK<T, true>" + TOP.format("AT(int32_t, b)", "{}"),
    "TopK of short rows": "TopK<T, true, false, false, TopKMode::TOPK_NSMALL>" + TOP.format("AT(int32_t, b)", "{}"),
    "TopK of unfinished rows": "TopK<T, false, true>" + TOP.format("{}", "AT(bool, c)"),
}
DECLARATIONS = "static_assert(GetSortLen<half>(3) == 12 && GetSortOffset<float>(3) == 6);"
STARTS = {"a": A, "second": A + LIST_BYTES, "third": A + 2 * LIST_BYTES, "fourth": A + 3 * LIST_BYTES}


@pytest.fixture(scope="module")
def calls(build):
    return Statements(build, {(name, cxx): text for name, text in CALLS.items() for cxx in FLOATS}, DECLARATIONS)


def draw_scores(rng, cxx, count):
    """Many ties, both zeros, and NaN of either sign."""
    pool = np.concatenate([edge_values(DTYPES[cxx]), [-np.nan], rng.standard_normal(pick(rng, 2, 200))])
    return rng.choice(pool.astype(DTYPES[cxx]), count)


def ranking(scores, smallest=False):
    """NaN is highest, and ties keep their order."""
    levels = np.unique(scores.astype(float), return_inverse=True, equal_nan=True)[1]
    return np.argsort(levels if smallest else -levels, kind="stable")


def records(scores, ids):
    return scores.view(f"u{scores.itemsize}").astype("u8") | ids.astype("u8") << 32


@pytest.mark.parametrize("cxx", FLOATS)
@pytest.mark.parametrize("name", ["Sort32", "Sort in groups", "Sort in full"])
def test_scores_sort_downwards_into_records(calls, name, cxx):
    for rng in seeded_rngs(20, name, cxx):
        ub, repeats = Ub.random_bytes(rng), between(rng, 1, 30)
        scores, ids = draw_scores(rng, cxx, 32 * repeats), ub.get(B, "u4", 32 * repeats)
        ub.put(A, scores.view(raw(cxx)))
        with calls.must_match((name, cxx), ub, dst=DST, a=A, b=B, repeats=repeats):
            groups = np.arange(len(scores)).reshape(1 if name == "Sort in full" else repeats, -1)
            order = np.concatenate([group[ranking(scores[group])] for group in groups])
            ub.put(DST, records(scores, ids)[order])


@pytest.mark.parametrize("cxx", FLOATS)
@pytest.mark.parametrize(("scores", "ids"), [(DST, B), (A, B), (DST, A)])
def test_extract_splits_records(calls, scores, ids, cxx):
    for rng in seeded_rngs(5, cxx):
        ub, repeats = Ub.random_bytes(rng), between(rng, 0, 30)
        given = ub.get(A, "u8", 32 * repeats)
        with calls.must_match(("Extract", cxx), ub, dst=scores, a=A, b=ids, repeats=repeats):
            ub.put(scores, given.astype(raw(cxx)))
            ub.put(ids, (given >> 32).astype("u4"))


def put_sorted_lists(rng, ub, cxx, starts, lengths):
    """Returns their records merged, and which list each came from."""
    scores = [draw_scores(rng, cxx, length) for length in lengths]
    scores = [values[ranking(values)] for values in scores]
    lists = [records(values, rng.integers(2**32, size=len(values))) for values in scores]
    for start, contents in zip(starts, lists, strict=False):
        ub.put(start, contents)
    order = ranking(np.concatenate(scores))
    return np.concatenate(lists)[order], np.repeat(range(len(lengths)), lengths)[order]


@pytest.mark.parametrize("cxx", FLOATS)
@pytest.mark.parametrize(("name", "suspends"), [("MrgSort", False), ("MrgSort", True), ("MrgSort with counts", True)])
def test_lists_merge_until_the_end_or_until_one_runs_out(calls, name, suspends, cxx):
    for rng in seeded_rngs(30, name, suspends, cxx):
        ub, count, lengths = (
            Ub.random_bytes(rng),
            between(rng, 2, 4),
            [between(rng, int(suspends), 60) for _ in range(4)],
        )
        merged, origins = put_sorted_lists(rng, ub, cxx, STARTS.values(), lengths[:count])
        end = 1 + min(np.flatnonzero(origins == number)[-1] for number in range(count)) if suspends else len(merged)
        arguments = {
            "valid": 2**count - 1,
            "suspends": suspends,
            **{f"n{i}": length for i, length in enumerate(lengths)},
        }
        with calls.must_match((name, cxx), ub, dst=DST, c=C, repeats=1, **STARTS, **arguments):
            ub.put(DST, merged[:end])
            ub.put(C, np.bincount(origins[:end], minlength=4).astype("u4"))


@pytest.mark.parametrize("cxx", FLOATS)
def test_each_repeat_merges_the_next_four_lists(calls, cxx):
    [rng], starts = seeded_rngs(1), dict(zip(STARTS, range(A, B, 32 * RECORD), strict=False))
    ub, skips = Ub.random_bytes(rng), range(0, 3 * 128 * RECORD, 128 * RECORD)
    merged = [
        put_sorted_lists(rng, ub, cxx, [start + skip for start in starts.values()], [32] * 4)[0] for skip in skips
    ]
    with calls.must_match(("MrgSort", cxx), ub, c=C, valid=15, repeats=3, n0=32, n1=32, n2=32, n3=32, **starts):
        ub.put(DST, np.concatenate(merged))
        ub.put(C, np.full(4, 32, "u4"))


@pytest.mark.parametrize("cxx", FLOATS)
@pytest.mark.parametrize("name", [name for name in CALLS if name.startswith("TopK")])
def test_the_best_of_each_row(calls, name, cxx):
    where = DST + REGION // 2
    for rng in seeded_rngs(30, name, cxx):
        ub, rows, pitch, smallest = (
            Ub.random_bytes(rng),
            between(rng, 1, 6),
            32 * between(rng, 1, 4),
            pick(rng, False, True),
        )
        count = between(rng, 1, pitch)
        k, scores = between(rng, 1, count), draw_scores(rng, cxx, (rows, pitch))
        given, finished = ub.get(B, "i4", rows * pitch).reshape(rows, pitch), rng.random(rows) < 0.5
        ub.put(A, scores.view(raw(cxx)))
        ub.put(C, finished)
        arguments = {"k": k, "rows": rows, "pitch": pitch, "n": count, "smallest": smallest}
        with calls.must_match((name, cxx), ub, dst=DST, a=A, b=B, c=C, where=where, **arguments):
            for row in range(rows):
                best = ranking(scores[row, :count], smallest)[:k]
                indices = {
                    "TopK": best,
                    "TopK of given indices": given[0, best],
                    "TopK of short rows": given[row, best],
                    "TopK of unfinished rows": np.where(finished[row], count, best),
                }[name]
                ub.put(DST + row * whole_blocks(k * scores.itemsize), scores[row, best].view(raw(cxx)))
                ub.put(where + row * whole_blocks(k * 4), indices.astype("i4"))


def test_a_row_may_fill_ub(calls):
    scores = draw_scores(*seeded_rngs(1), "half", UB_BYTES // 2)
    ub, count = Ub(scores), len(scores) - 32
    with calls.must_match(("TopK", "half"), ub, where=32, a=64, k=8, rows=1, pitch=count, n=count):
        best = ranking(scores[32:])[:8]
        ub.put(0, scores[32:][best].view("u2"))
        ub.put(32, best.astype("i4"))


@pytest.mark.parametrize(("k", "count", "pitch"), [(0, 8, 32), (-1, 8, 32), (9, 8, 32), (4, 33, 32), (1, 1, -32)])
def test_sizes_that_do_not_nest_fault(calls, k, count, pitch):
    message = f"TopK: k is {k}, n is {count} and inner is {pitch}"
    calls.assert_faults(("TopK", "float"), message, k=k, rows=1, n=count, pitch=pitch)


@pytest.mark.parametrize("valid", [0, 1, 5, 31])
def test_a_merge_takes_two_to_four_lists(calls, valid):
    calls.assert_faults(("MrgSort", "float"), f"MrgSort: validBit is {valid}", valid=valid, **VALID_ARGUMENTS)


@pytest.mark.parametrize("cxx", FLOATS)
@pytest.mark.parametrize("name", CALLS)
def test_bad_arguments_fault(calls, name, cxx):
    lists = {"valid": 15, "n0": 4, "n1": 4, "n2": 4, "n3": 4, "second": A, "third": A, "fourth": A}
    calls.assert_survives_bad_arguments((name, cxx), where=REGION // 2, k=4, rows=2, pitch=128, **lists)
