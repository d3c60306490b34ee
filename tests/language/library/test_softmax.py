import numpy as np
import pytest

from language.harness.dtypes import DTYPES, FLOATS
from language.harness.memory import BLOCK, DST, A, B, Ub
from language.harness.sampling import between, pick, seeded_rngs
from language.harness.statements import VALID_ARGUMENTS, Statements
from support import NATIVE_ULPS

# The type of the matrix, and that of its rows' statistics.
TYPES = [("half", "half"), ("half", "float"), ("float", "float")]
STATISTICS = {
    name: B + 512 * number for number, name in enumerate(["sums", "maxima", "old_sums", "old_maxima", "scales"])
}
SHAPE = "scratch, SoftMaxTiling{}, {p.rows, p.pitch, p.rows, p.width}"
OPERANDS = "dst, AT(S, sums), AT(S, maxima), a"
CALLS = {
    "alone": f"SoftMax(dst, a, {SHAPE})",
    "shaped by its tiling": "SoftMaxTiling t; t.srcM = p.rows; t.srcK = p.pitch; SoftMax(dst, a, t)",
    "with statistics": f"SoftMax({OPERANDS}, {SHAPE})",
    "simple": f"SimpleSoftMax({OPERANDS}, {SHAPE})",
    "first step": f"LocalTensor<S> none; SoftmaxFlashV2<T, false>({OPERANDS}, {{}}, none, none, {SHAPE})",
    "later step": f"SoftmaxFlashV2<T, true>({OPERANDS}, AT(T, scales), AT(S, old_sums), AT(S, old_maxima), {SHAPE})",
}
# A float result is an exponential over a sum of them. A half is that, rounded once more.
ULPS = {"half": 1, "float": 3 + NATIVE_ULPS}


@pytest.fixture(scope="module")
def calls(build):
    return Statements(build, {(name, s, t): f"using S = {s}; {text}" for name, text in CALLS.items() for t, s in TYPES})


class Problem:
    """A matrix at A, far from zero, whose differences are exact. Some elements are masked with minus infinity."""

    def __init__(self, rng, cxx, is_padded=True):
        self.ub, self.cxx, self.dst = Ub.random_bytes(rng), cxx, pick(rng, DST, A)
        rows, self.pitch = between(rng, 1, 8), 16 * between(rng, 1, 12)
        width = between(rng, 1, self.pitch) if is_padded else self.pitch
        self.x = rng.integers(-64, 65, (rows, width)) / 8 + pick(rng, -200, 0, 200)
        self.x[:, 1:][rng.random((rows, width - 1)) < 0.1] = -np.inf
        self.largest = self.x.max(1, keepdims=True)
        self.put_rows(A, self.x)
        self.ub = Ub(self.ub.bytes)
        self.arguments = {"dst": self.dst, "a": A, "rows": rows, "pitch": self.pitch, "width": width, **STATISTICS}

    def put_rows(self, start, matrix):
        for number, row in enumerate(matrix.astype(DTYPES[self.cxx])):
            self.ub.put(start + number * self.pitch * row.itemsize, row, ULPS[self.cxx])

    def put_blocks(self, name, column, cxx, is_exact=False):
        blocks = column.astype(DTYPES[cxx]).repeat(BLOCK // DTYPES[cxx].itemsize)
        self.ub.put(STATISTICS[name], blocks, 0 if is_exact else ULPS[cxx])


@pytest.mark.parametrize(("cxx", "wide"), TYPES)
@pytest.mark.parametrize("name", ["alone", "shaped by its tiling", "with statistics", "first step"])
def test_rows_are_normalised_except_in_a_step(calls, name, cxx, wide):
    for rng in seeded_rngs(20, name, cxx):
        problem = Problem(rng, cxx, is_padded=name != "shaped by its tiling")
        with calls.must_match((name, wide, cxx), problem.ub, **problem.arguments):
            terms = np.exp(problem.x - problem.largest)
            sums = terms.sum(1, keepdims=True)
            problem.put_rows(problem.dst, terms if name == "first step" else terms / sums)
            if name in ("with statistics", "first step"):
                problem.put_blocks("sums", sums, wide)
                problem.put_blocks("maxima", problem.largest, wide, is_exact=True)


@pytest.mark.parametrize(("cxx", "wide"), TYPES)
def test_the_simple_form_trusts_the_statistics_that_it_is_given(calls, cxx, wide):
    for rng in seeded_rngs(20, cxx):
        problem = Problem(rng, cxx)
        sums, maxima = rng.integers(1, 50, problem.largest.shape), problem.largest + 1
        problem.put_blocks("sums", sums, wide, is_exact=True)
        problem.put_blocks("maxima", maxima, wide, is_exact=True)
        with calls.must_match(("simple", wide, cxx), problem.ub, **problem.arguments):
            problem.put_rows(problem.dst, np.exp(problem.x - maxima) / sums)


@pytest.mark.parametrize(("cxx", "wide"), TYPES)
def test_a_later_step_rescales_the_earlier_ones(calls, cxx, wide):
    for rng in seeded_rngs(20, cxx):
        problem, (sums_at, maxima_at) = Problem(rng, cxx), pick(rng, ("old_sums", "old_maxima"), ("sums", "maxima"))
        old_sums = rng.integers(1, 50, problem.largest.shape)
        old_maxima = problem.largest + rng.choice([-np.inf, -3, 0, 2.5], problem.largest.shape)
        problem.put_blocks(sums_at, old_sums, wide, is_exact=True)
        problem.put_blocks(maxima_at, old_maxima, wide, is_exact=True)
        arguments = {**problem.arguments, "old_sums": STATISTICS[sums_at], "old_maxima": STATISTICS[maxima_at]}
        with calls.must_match(("later step", wide, cxx), problem.ub, **arguments):
            maxima = np.maximum(old_maxima, problem.largest)
            terms, scales = np.exp(problem.x - maxima), np.exp(old_maxima - maxima)
            problem.put_rows(problem.dst, terms)
            problem.put_blocks("scales", scales, cxx)
            problem.put_blocks("sums", scales * old_sums + terms.sum(1, keepdims=True), wide)
            problem.put_blocks("maxima", maxima, wide, is_exact=True)


@pytest.mark.parametrize("cxx", FLOATS)
def test_a_nan_affects_its_own_row_only(calls, cxx):
    x = np.zeros((2, 16), DTYPES[cxx])
    x[0, 5] = np.nan
    ub = Ub(x.ravel())
    with calls.must_match(("alone", cxx, cxx), ub, rows=2, pitch=16, width=16):
        ub.put(0, np.array([np.nan, 1 / 16], x.dtype).repeat(16))


def test_a_missing_shape_faults(calls):
    calls.assert_faults(("shaped by its tiling", "float", "float"), "SoftMax: the shape is unknown", **VALID_ARGUMENTS)


@pytest.mark.parametrize("name", CALLS)
def test_bad_arguments_fault(calls, name):
    calls.assert_survives_bad_arguments((name, "float", "half"), rows=2, pitch=32, width=20, **STATISTICS)
