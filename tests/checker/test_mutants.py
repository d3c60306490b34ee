"""Removes each flag, queue operation and tail guard from the shipped kernels in turn, and runs the checker.

The kernels' results are never compared. Run with -s for the counts.
"""

import collections
import enum
import itertools
import re
import warnings

import pytest
import torch

import ascendc
from ascendc import _paths, _runtime
from checker.cube_mutants import CUBE_OPS
from checker.mutation import Schemata

pytestmark = [pytest.mark.slow, pytest.mark.only_on("host")]

# Mutants that would compute the same on the chip, grouped by the reason.
HARMLESS = {
    "The signs are first read after a Seek, which has a barrier of its own.": [
        "rotary_mul, Halves: no PipeBarrier<PIPE_V>()",
    ],
    "The tile size is only advice, and what takes its place still fits UB.": [
        "cache_write, cache_write: Capacity(kBuffers) / ONE_BLK_SIZE * ONE_BLK_SIZE for "
        "min(tile_bytes, Capacity(kBuffers) / ONE_BLK_SIZE * ONE_BLK_SIZE)",
        "tiles.h, TileLength: Capacity(bytes_per_element) for "
        "min(AlignUp(advised_bytes / sizeof(float), kLengthUnit), Capacity(bytes_per_element))",
    ],
    "Each short row gets a tile to itself, which is only slower. Copies still take the row's own width.": [
        "tiles.h, Grid: tile_length for min(max(width, 1), tile_length)",
    ],
    "The loop that follows tests the same bound before its first pass.": [
        "cache_write, cache_write: false for first_part >= parts",
        "tiles.h, Share: each * GetBlockIdx() for min(total, each * GetBlockIdx())",
    ],
    "The last use of the converted tile is followed by the barrier in Store, Discard or Reduce.": [
        "transfer.h, Load: no PipeBarrier<PIPE_V>()",
    ],
    "EnQue orders the copy. The next tile's buffers come through queues, or after a barrier of their own.": [
        "transfer.h, Store: no PipeBarrier<PIPE_V>() #2",
    ],
    "A discarded buffer was last used in or before a Reduce, which ends with a barrier.": [
        "transfer.h, Discard: no PipeBarrier<PIPE_V>()",
    ],
    "y's queue has made the vector unit wait for a later copy, and Reduce the scalar unit for the vector unit.": [
        "rms.h, NextRstd: no Fence<HardEvent::MTE3_S>()",
    ],
    "The scalar unit only reads the results, and has added each to a sum before it issues the next reduction.": [
        "reduce.h, Reduce: no Fence<HardEvent::S_V>()",
    ],
}

# Harmful mutants that the checker cannot see, and why. They count as failures of the checker.
MISSED = {
    "Every access is to written bytes of the right buffer, and in order. Only the values are wrong.": [
        "reduce.h, Reduce: tile.width - column for min(kSegment, tile.width - column)",
        "tables.h, ApplyTable: tile.rows - row for "
        "min(row == 0 ? lookup.first_repeats : lookup.repeats, tile.rows - row)",
        "tables.h, ApplyToRows: true for tile.width == tile.pitch",
        "tables.h, For: kMaxRows for min(repeats - used, kMaxRows)",
        "tables.h, For: kMaxRows for min(repeats, kMaxRows)",
    ],
    "It takes 2**32 rows for the count to wrap.": [
        "tables.h, For: repeats - used for min(repeats - used, kMaxRows)",
        "tables.h, For: repeats for min(repeats, kMaxRows)",
    ],
}


class Detection(enum.Enum):
    """How a mutant was caught, from the best way to the worst."""

    CHECKER = "caught by the checker's default rules"
    STRICT = "caught only in strict mode"
    ALWAYS_ON = "caught only by a check that is on without the checker"
    WARNING = "caught only by a warning"
    SURVIVED = "survived"


def make(*shape, dtype=torch.float32):
    return torch.randn(shape).to("npu", dtype)


def rising(*shape):
    """Rows whose maximum keeps moving, and whose mean is large enough to be rounded."""
    return (1000 + torch.arange(shape[-1]) / 100 + torch.rand(shape)).to("npu")


def slots(*values):
    return torch.tensor(values, dtype=torch.int32, device="npu")


def calls():
    """Yields an op's name and its arguments. Each op gets one dtype, because every further one costs a build."""
    # Ragged, full, more than a tile's rows, several segments, and wider than UB.
    row_shapes = [(7, 33), (9, 64), (201, 3), (3, 4200), (2, 20_001)]
    for length in (5, 1001):
        yield "add", make(length, dtype=torch.bfloat16), make(length, dtype=torch.bfloat16)
        yield "gelu", make(length), "none"
        yield "trig", *(make(length, dtype=torch.float16) for _ in range(3))
    for rows, width in row_shapes:
        x, narrow = rising(rows, width), make(rows, width, dtype=torch.bfloat16)
        yield "swiglu", make(rows, 2 * width)
        yield "softmax", x
        yield "rms_norm", x, make(width)
        yield "add_rms_norm", narrow, narrow.clone(), make(width, dtype=torch.bfloat16)
        yield "adaln", rising(2, rows, width), make(2, width), make(2, width)
    for mode, width in itertools.product(("half", "interleave"), (6, 32, 2200)):
        for table in ((1, 1), (5, 1), (1, 3)):
            yield "rotary_mul", make(2, 5, 3, width), make(*table, width), make(*table, width), mode
    for width in (3, 8, 1100):
        for chosen in (slots(4, 4, 2, 4), slots(-1, 0, 11), slots(9, 10, 11, 12), slots(0, 1, 2)):
            yield "cache_write", make(len(chosen), width), chosen, make(11, width)


TILINGS = [{"blocks": 1, "tile_bytes": 320}, {"blocks": 4, "tile_bytes": 4096}, {"blocks": 3, "tile_bytes": 1 << 20}]

Case = collections.namedtuple("Case", "op arguments tiling")
Outcome = collections.namedtuple("Outcome", "error warnings reached is_endless")


def run(schemata, case, mutant, *, strict):
    error = None
    with (
        warnings.catch_warnings(record=True) as warned,
        ascendc.testing.override_platform(**case.tiling),
        ascendc.check(strict=strict),
        schemata.running(mutant) as trace,
    ):
        warnings.simplefilter("always", ascendc.CheckWarning)
        try:
            schemata.ops[case.op](*case.arguments)
        except ascendc.KernelError as raised:
            error = str(raised)
    messages = [str(warning.message) for warning in warned if warning.category is ascendc.CheckWarning]
    # An endless loop is ended by the harness, which is no credit to the checker.
    return Outcome(None if trace.is_endless else error, messages, trace.reached, trace.is_endless)


def best_detection(schemata, mutant, cases):
    """The best detection in any of the cases. An error that names no rule of the checker comes from the language."""
    found = {Detection.SURVIVED}
    for strict in (False, True):
        for case in cases:
            outcome = run(schemata, case, mutant, strict=strict)
            if outcome.error is None:
                found.add(Detection.WARNING if outcome.warnings else Detection.SURVIVED)
            elif set(re.findall(r"\[([a-z-]+)\]", outcome.error)).isdisjoint(_runtime.rule_names()):
                found.add(Detection.ALWAYS_ON)
            else:
                return Detection.STRICT if strict else Detection.CHECKER
    return next(detection for detection in Detection if detection in found)


def listed(reasons):
    return set(itertools.chain(*reasons.values()))


@pytest.fixture(scope="module")
def schemata(tmp_path_factory):
    return Schemata(_paths.OPS, tmp_path_factory.mktemp("mutants") / "ops", left_out=CUBE_OPS)


@pytest.fixture(scope="module")
def unmutated(schemata):
    """Each case, with its outcome in strict mode."""
    torch.manual_seed(0)
    cases = [Case(op, arguments, tiling) for op, *arguments in calls() for tiling in TILINGS]
    return [(case, run(schemata, case, None, strict=True)) for case in cases]


@pytest.fixture(scope="module")
def detections(schemata, unmutated):
    # A mutant needs only the cases that reach its site. The others would run as they do without the mutant.
    return {
        mutant: best_detection(schemata, mutant, [case for case, outcome in unmutated if mutant in outcome.reached])
        for mutant in schemata.mutants
    }


def test_the_unmutated_ops_raise_nothing_and_warn_of_nothing(schemata, unmutated):
    for case, strictly in unmutated:
        for outcome in (strictly, run(schemata, case, None, strict=False)):
            assert (outcome.error, outcome.warnings, outcome.is_endless) == (None, [], False), (case.op, case.tiling)


def test_the_cases_reach_every_op_and_every_site(schemata, unmutated):
    assert {case.op for case, _ in unmutated} == set(schemata.ops)
    assert set().union(*(outcome.reached for _, outcome in unmutated)) == set(schemata.mutants)


def test_the_harness_ends_a_long_loop_and_takes_no_credit(schemata, unmutated, monkeypatch):
    monkeypatch.setattr("checker.mutation.MOST_LOOP_PASSES", 1)
    outcome = run(schemata, unmutated[0][0], None, strict=True)
    assert outcome.is_endless
    assert outcome.error is None


def test_every_survivor_has_a_reason_and_every_reason_a_survivor(detections):
    survivors = {mutant for mutant, detection in detections.items() if detection is Detection.SURVIVED}
    assert survivors == listed(HARMLESS) | listed(MISSED)


def test_nine_in_ten_harmful_mutants_are_caught(detections):
    harmful = [detection for mutant, detection in detections.items() if mutant not in listed(HARMLESS)]
    counts = collections.Counter(harmful)
    caught = len(harmful) - counts[Detection.SURVIVED]
    print(f"\n{len(detections)} mutants: {len(detections) - len(harmful)} harmless, {len(harmful)} harmful, of which")
    for detection in Detection:
        print(f"{counts[detection]:5} {detection.value}")
    errors = caught - counts[Detection.WARNING]
    print(f"Caught: {caught / len(harmful):.1%}, or {errors / len(harmful):.1%} without the warnings.")
    assert caught >= 0.9 * len(harmful)
