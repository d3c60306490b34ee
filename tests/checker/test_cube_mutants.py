"""A few of the mutants that benchmarks/cube_mutants.py runs, one for each way of being caught."""

import pytest

from checker.cube_mutants import HARMLESS, Trial, reason_for

pytestmark = [pytest.mark.slow, pytest.mark.only_on("host")]


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    return Trial(tmp_path_factory.mktemp("mutants") / "ops", ops=["linear"], shapes=[(49, 33)])


@pytest.mark.parametrize(
    ("start", "catcher"),
    [
        ("linear, linear: no product.SetTail(", "a kernel error"),
        ("linear, linear: (activation) - 1", "a wrong value"),
        ("linear, linear: no PipeBarrier<PIPE_V>() #2", "the checker's strict mode"),
        ("linear, linear: no product.End()", None),
    ],
)
def test_a_mutant_is_caught_unless_it_is_harmless(trial, start, catcher):
    (mutant,) = (mutant for mutant in trial.mutants if mutant.startswith(start))
    assert trial.catcher_of(mutant) == catcher
    assert (catcher is None) == (reason_for(mutant, HARMLESS) is not None)
