import importlib.util
import os

import pytest
import torch

import ascendc


@pytest.fixture
def config_under(monkeypatch):
    """The module as a new process with those variables has it."""

    def load(**variables):
        monkeypatch.setattr(os, "environ", variables)
        spec = importlib.util.find_spec(ascendc.config.__name__)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return module

    return load


@pytest.mark.parametrize("prefix", ["ASCENDC", "INDUCTOR_ASCEND"])
@pytest.mark.parametrize(
    ("dump", "check", "expected"),
    [("", "", (False, False)), ("0", "0", (False, False)), ("1", "0", (True, False)), ("0", "1", (True, True))],
)
def test_zero_is_off_and_the_check_implies_the_dump(config_under, prefix, dump, check, expected):
    config = config_under(**{f"{prefix}_DUMP_FX_GRAPH": dump, f"{prefix}_CHECK_ACCURACY": check})
    assert (config.dump_fx_graph, config.check_accuracy) == expected


def test_a_tolerance_that_is_left_out_keeps_its_default(config_under):
    tolerances = config_under(INDUCTOR_ASCEND_CHECK_ACCURACY_RTOL_ATOL="atol = 2e-3").acc_comp_tol
    assert tolerances[torch.bfloat16] == {"rtol": 1.6e-2, "atol": 2e-3}


@pytest.mark.parametrize("text", ["1e-3", "rtol=abc", "rtol=-1", "tol=1"])
def test_malformed_tolerances_are_refused(config_under, text):
    with pytest.raises(ValueError, match="must have the form rtol=1e-6,atol=1e-5"):
        config_under(ASCENDC_CHECK_ACCURACY_RTOL_ATOL=text)


def test_a_late_variable_counts_and_an_old_one_does_not_undo_an_assignment(config_under):
    config = config_under()
    os.environ["INDUCTOR_ASCEND_CHECK_ACCURACY"] = "1"
    config._read_environment()
    assert config.check_accuracy
    config.check_accuracy = False
    config._read_environment()
    assert not config.check_accuracy


def test_a_misspelt_switch_warns(monkeypatch):
    with pytest.warns(UserWarning, match="check_acuracy has no effect. The switches are dump_fx_graph, check_accuracy"):
        monkeypatch.setattr(ascendc.config, "check_acuracy", True, raising=False)
