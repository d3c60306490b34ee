import pytest
import torch

import ascendc
from checker.fault_cases import KERNEL_FAULTS, STRICT_FAULTS, launch, ten_rows
from support import capture

pytestmark = [pytest.mark.usefixtures("checked"), pytest.mark.only_on("host")]


def each(faults):
    return pytest.mark.parametrize("fault", faults, ids=lambda fault: fault.entry)


@each(KERNEL_FAULTS)
def test_a_fault_is_caught_and_the_corrected_kernel_then_passes(fault):
    with fault.is_reported():
        launch(fault.entry, True, blocks=fault.blocks)
    y = ten_rows()
    launch(fault.entry, False, y=y, blocks=fault.blocks)
    assert y.isfinite().all()


@each(KERNEL_FAULTS)
@pytest.mark.parametrize("is_capture_checked", [True, False], ids=["captured checked", "captured unchecked"])
def test_the_same_in_a_replay(fault, is_capture_checked):
    x, y = ten_rows(), ten_rows()
    with ascendc.check(is_capture_checked):
        faulty, _ = capture(lambda: launch(fault.entry, True, x, y, fault.blocks))
        corrected, _ = capture(lambda: launch(fault.entry, False, x, y, fault.blocks))
    with fault.is_reported():
        faulty.replay()
    corrected.replay()
    assert y.isfinite().all()


@each(STRICT_FAULTS)
def test_only_strict_mode_does_without_automatic_synchronisation(fault):
    launch(fault.entry, True)
    with ascendc.check(strict=True):
        with fault.is_reported():
            launch(fault.entry, True)
        launch(fault.entry, False)


def test_a_write_out_of_bounds_is_stopped_before_it_happens():
    whole = torch.zeros(20, 8, device="npu")
    with pytest.raises(ascendc.KernelError, match="gm-overrun"):
        launch("last_tile_out", True, y=whole[:10])
    assert whole.sum(1).tolist() == [8] * 8 + [0] * 12


def test_an_integer_is_not_taken_for_poison():
    y = ten_rows()
    launch("integers_beside_uninitialised", False, y=y)
    assert y.view(torch.int32)[0, 0].item() == -100000


def test_a_block_that_starts_past_its_tensor_does_not_reach_the_next():
    y, x = torch.zeros(128, device="npu"), torch.zeros(128, device="npu")
    with pytest.raises(ascendc.KernelError, match=r"offset 512 of argument 'y'.*gm-overrun"):
        launch("one_block_too_many", True, x, y, blocks=2)
    assert not x.any()


def test_a_fault_in_a_replay_says_where_the_launch_was_captured():
    x, y = ten_rows(), ten_rows()
    graph, _ = capture(lambda: launch("last_tile_in", True, x, y))
    with pytest.raises(ascendc.KernelError, match=r"in a replay of the launch captured at .*fault_cases\.py:\d+"):
        graph.replay()
