import pytest

import ascendc
from checker.cube_cases import CUBE_FAULTS, STRICT_FAULTS, launch

pytestmark = [pytest.mark.usefixtures("checked"), pytest.mark.only_on("host"), pytest.mark.slow]


def each(faults):
    return pytest.mark.parametrize("fault", faults, ids=lambda fault: fault.entry)


@each(CUBE_FAULTS)
def test_a_fault_is_caught_and_the_corrected_kernel_then_passes(fault):
    with fault.is_reported():
        launch(fault.entry, True, fault.blocks)
    assert launch(fault.entry, False, fault.blocks).isfinite().all()


@each(STRICT_FAULTS)
def test_only_strict_mode_wants_a_barrier_between_small_products(fault):
    launch(fault.entry, True)
    with ascendc.check(strict=True):
        with fault.is_reported():
            launch(fault.entry, True)
        launch(fault.entry, False)


def test_poison_in_a_workspace_spares_the_rows_that_have_data():
    y = launch("padding_through_workspace", False).flatten()
    assert y[: 5 * 16].tolist() == [16] * 5 * 16


def test_a_constant_array_is_read():
    assert launch("constant_array", False)[0, :8].tolist() == [1, 2, 3, 4, 5, 6, 7, 8]
