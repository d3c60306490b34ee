import numpy as np
import pytest

from language.harness.dtypes import DTYPES, FLOATS
from language.harness.memory import DST, REGION, A, B, Ub, whole_blocks
from language.harness.sampling import between, pick, seeded_rngs
from language.harness.statements import Statements

COMBINE = {"Sum": np.sum, "Max": np.max, "Min": np.min}
AXES = {"RA": 0, "AR": 1}
DECLARATIONS = "constexpr CumSumConfig kAlongRows{true, false, false}, kDownColumns{false, false, true};"
SHAPE = "const uint32_t shape[2] = {uint32_t(p.rows), uint32_t(p.width)}"
CALLS = {
    **{
        (how, pattern): f"{SHAPE}; Reduce{how}<T, Pattern::Reduce::{pattern}>(dst, a, scratch, shape, p.padded != 0)"
        for how in COMBINE
        for pattern in AXES
    },
    ("Sum",): "Sum(dst, a, scratch, {p.rows, p.pitch, p.width})",
    ("Mean",): "Mean(dst, a, scratch, {p.rows, p.pitch, p.width})",
    ("CumSum", "default"): "CumSum(dst, b, a, scratch, {p.rows, p.width})",
    ("CumSum", "along rows"): "CumSum<T, kAlongRows>(dst, {}, a, {p.rows, p.width})",
    ("CumSum", "down columns"): "CumSum<T, kDownColumns>(dst, b, a, scratch, {p.rows, p.width})",
}


@pytest.fixture(scope="module")
def calls(build):
    return Statements(build, {(*name, cxx): text for name, text in CALLS.items() for cxx in FLOATS}, DECLARATIONS)


def draw_matrix(rng, cxx, rows, width, pitch):
    """An image, and the matrix at A. Its sums are exact in any order."""
    values = (rng.integers(-4, 5, 4 * REGION // DTYPES[cxx].itemsize) + pick(rng, -5, 0, 5)).astype(DTYPES[cxx])
    values[rng.random(len(values)) < pick(rng, 0, 0, 0.01)] = pick(rng, np.inf, -np.inf, np.nan)
    ub = Ub(values)
    return ub, ub.get(A, DTYPES[cxx], rows * pitch).reshape(rows, pitch)[:, :width].astype(float)


@pytest.mark.parametrize("cxx", FLOATS)
@pytest.mark.parametrize("pattern", AXES)
@pytest.mark.parametrize("how", COMBINE)
def test_a_pattern_names_the_axis(calls, how, pattern, cxx):
    size = DTYPES[cxx].itemsize
    for rng in seeded_rngs(20, how, pattern, cxx):
        rows, width, padded, dst = between(rng, 1, 12), between(rng, 1, 150), pick(rng, 0, 1), pick(rng, DST, A)
        ub, matrix = draw_matrix(rng, cxx, rows, width, whole_blocks(width * size) // size if padded else width)
        with calls.must_match((how, pattern, cxx), ub, dst=dst, a=A, rows=rows, width=width, padded=padded):
            ub.put(dst, COMBINE[how](matrix, AXES[pattern]).astype(DTYPES[cxx]))


@pytest.mark.parametrize("cxx", FLOATS)
@pytest.mark.parametrize(("name", "model"), [("Sum", np.sum), ("Mean", np.mean)])
def test_the_padding_of_a_row_does_not_count(calls, name, model, cxx):
    for rng in seeded_rngs(20, name, cxx):
        rows, pitch = between(rng, 1, 12), 16 * between(rng, 1, 10)
        width = between(rng, 1, pitch)
        ub, matrix = draw_matrix(rng, cxx, rows, width, pitch)
        with calls.must_match((name, cxx), ub, dst=DST, a=A, rows=rows, width=width, pitch=pitch):
            ub.put(DST, model(matrix, 1).astype(DTYPES[cxx]))


@pytest.mark.parametrize("cxx", FLOATS)
@pytest.mark.parametrize(
    ("name", "axis", "gives_last_row"), [("default", 1, True), ("along rows", 1, False), ("down columns", 0, True)]
)
def test_running_sums(calls, name, axis, gives_last_row, cxx):
    for rng in seeded_rngs(20, name, cxx):
        rows, width, dst = between(rng, 1, 12), 16 * between(rng, 1, 10), pick(rng, DST, A)
        ub, matrix = draw_matrix(rng, cxx, rows, width, width)
        with calls.must_match(("CumSum", name, cxx), ub, dst=dst, a=A, b=B, rows=rows, width=width):
            sums = matrix.cumsum(axis).astype(DTYPES[cxx])
            ub.put(dst, sums)
            if gives_last_row:
                ub.put(B, sums[-1])


@pytest.mark.parametrize("name", CALLS, ids=" ".join)
def test_bad_arguments_fault(calls, name):
    calls.assert_survives_bad_arguments((*name, "float"), rows=3, width=16, pitch=16, padded=True)
