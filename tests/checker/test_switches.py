"""Switching the checker on and off, and silencing its rules."""

import re
import threading
import warnings

import pytest
import torch

import ascendc
from ascendc import _runtime
from ascendc.testing import override_platform
from checker.cube_cases import CUBE_FAULTS
from checker.fault_cases import ALWAYS_ON, KERNEL_FAULTS, OP_FAULTS, SOURCE, launch, reported, site, ten_rows
from support import REPOSITORY, run_python

pytestmark = [pytest.mark.usefixtures("checked"), pytest.mark.only_on("host")]


def fires(entry):
    try:
        launch(entry, True)
    except (ascendc.KernelError, ascendc.CheckWarning):
        return True
    return False


def test_every_rule_has_a_test():
    scripts = "".join(path.read_text() for path in SOURCE.parent.glob("test_*_rules.py"))
    tested = {fault.rule for fault in KERNEL_FAULTS + OP_FAULTS + CUBE_FAULTS}
    tested |= set(re.findall(r'reported\("([\w-]+)"', scripts))
    assert tested == {*_runtime.rule_names(), *ALWAYS_ON}


def test_scopes_nest_and_end_even_by_an_exception():
    def state():
        return [fires(entry) for entry in ("ragged_copy", "three_floats_in", "dependent_vectors")]

    with ascendc.check(strict=True, ignore="copy-length"):
        assert state() == [False, True, True]
        with ascendc.check(ignore=["alignment"]):
            assert state() == [False, False, True]
        with ascendc.check(strict=False):
            assert state() == [False, True, False]
        with pytest.raises(ZeroDivisionError), ascendc.check(False):
            _ = 1 / sum(state())
        assert state() == [False, True, True]
    assert state() == [True, True, False]


def test_as_a_decorator():
    checked = ascendc.check()(fires)
    with ascendc.check(False):
        assert [checked("ragged_copy"), fires("ragged_copy"), checked("ragged_copy")] == [True, False, True]


def test_it_holds_for_other_threads():
    results = []
    thread = threading.Thread(target=lambda: results.append(fires("ragged_copy")))
    thread.start()
    thread.join()
    assert results == [True]


@pytest.mark.parametrize(
    "fault", [fault for fault in KERNEL_FAULTS if fault.rule in ALWAYS_ON], ids=lambda fault: fault.entry
)
def test_some_rules_need_no_checker(fault):
    with ascendc.check(False), reported(fault.rule, site(fault.entry, fault.code)):
        launch(fault.entry, True, blocks=fault.blocks)


# With these silenced, the kernel goes on to a second fault.
HAVE_A_SECOND_FAULT = {"wrapped_offset", "wrapped_unsigned_offset", "many_bursts", "ninth_event", "refill_during_store"}


@pytest.mark.parametrize(
    "fault",
    [fault for fault in KERNEL_FAULTS if fault.rule not in ALWAYS_ON and fault.entry not in HAVE_A_SECOND_FAULT],
    ids=lambda fault: fault.entry,
)
def test_a_rule_is_silenced_by_name(fault):
    with ascendc.check(ignore=fault.rule):
        launch(fault.entry, True, blocks=fault.blocks)
    with fault.is_reported():
        launch(fault.entry, True, blocks=fault.blocks)


def test_silencing_never_lets_an_access_leave_device_memory():
    with ascendc.check(ignore="gm-overrun"), pytest.raises(ascendc.KernelError, match="outside device memory"):
        launch("wrapped_offset", True)


def test_a_comment_silences_the_rules_it_names_on_its_own_line():
    launch("excused", False)
    launch("excused_on_the_earlier_line", True)
    with reported("copy-length", site("excused", "if (faulty)")):
        launch("excused", True)


def test_a_warning_comes_once_per_line_at_the_callers_line_and_the_kernel_finishes():
    y = ten_rows()
    with pytest.warns(ascendc.CheckWarning, match="mode-left-on") as caught:
        launch("atomic_left_on", True, y=y, blocks=3)
    assert [warning.filename for warning in caught] == [launch.__code__.co_filename]
    assert y[0].tolist() == [4] * 8


def test_the_warnings_filter_decides_whether_a_warning_raises():
    assert fires("rounded_read")
    warnings.simplefilter("ignore", ascendc.CheckWarning)
    assert not fires("rounded_read")


def test_bad_arguments():
    with pytest.raises(ValueError, match=r"'pipe_race' is no rule.*pipe-race"):
        ascendc.check(ignore="pipe_race")
    with pytest.raises(ValueError, match="'deadlock' is no rule that can be silenced"):
        ascendc.check(ignore=["alignment", "deadlock"])
    with pytest.raises(TypeError, match=r"@check\(\)"):
        ascendc.check(fires)


def test_the_tiling_advice_is_the_chips():
    checked = ascendc.platform()
    assert (checked.blocks, checked.tile_bytes) == (checked.vector_cores, 16384)
    with override_platform(blocks=3):
        assert ascendc.platform().blocks == 3
    with ascendc.check(False):
        assert ascendc.platform().blocks == torch.get_num_threads()


def test_the_environment_switches_it_on_in_python():
    script = """
        import ascendc.npu
        from checker.fault_cases import launch
        launch("ragged_copy", True)
        with ascendc.check(False):
            launch("dependent_vectors", True)
        launch("scalar_after_vector", True)
    """
    settings = {"ASCENDC_CHECK": "strict", "ASCENDC_CHECK_IGNORE": "copy-length"}
    done = run_python(script, cwd=REPOSITORY / "tests", check=False, **settings)
    assert f"ascendc.KernelError: {site('scalar_after_vector', 'GetValue')}: " in done.stderr


def test_scopes_need_not_end_in_the_order_that_they_began():
    outside, first, second = _runtime.check_options(), ascendc.check(), ascendc.check(strict=True)
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert _runtime.check_options()[:2] == (True, True)
    second.__exit__(None, None, None)
    assert _runtime.check_options() == outside
