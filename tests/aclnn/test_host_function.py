"""Whatever a tiling function does wrong is an error that names its op, and the process goes on."""

import signal

import pytest
import torch

import ascendc

FAULTS = {
    "status": "it returned -1",
    "division": r"faulty\.cpp:\d+: integer division by zero",
    "no blocks": "it set no block count",
    "many blocks": "it set a block count of 1048576",
    "size": "overflows the buffer",
    "overflow": "overflows the buffer",
    "key": r"the tiling key 7, for which .*faulty\.cpp has no branch. The kernel tests for: 1",
    "null": "it crashed .*null pointer",
    "exception": "it threw an exception: no such axis",
    "assert": "it aborted",
    "second workspace": "several workspaces",
    "cube": r"it returned -1[\s\S]*512 x 512 x 16 needs 1048576 bytes of L0C",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_tiling(project, fault):
    x = torch.ones(4).npu()
    with pytest.raises(RuntimeError, match=f"Faulty's tiling failed: .*{FAULTS[fault]}") as error:
        project.Faulty(x, fault)
    error.match(r"faulty\.cpp:\d+: tiling 4 elements")
    error.match(rf"It was called with x: float32\[4\], y: float32\[4\], fault='{fault}'")
    assert project.Faulty(x).tolist() == [2] * 4


def test_a_tiling_that_succeeds_prints_no_log(project, capfd):
    project.Faulty(torch.ones(4).npu())
    assert "tiling 4" not in "".join(capfd.readouterr())


def test_tiling_data_that_is_too_short(project):
    with pytest.raises(ascendc.KernelError, match=r"reads 12 bytes of tiling data, but the launch gave 4.*SetDataSize"):
        project.Faulty(torch.ones(4).npu(), "short").cpu()


def test_an_endless_tiling_can_be_interrupted(project):
    x = torch.ones(4).npu()
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        with pytest.raises(KeyboardInterrupt):
            project.Faulty(x, "endless")
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert project.Faulty(x).tolist() == [2] * 4
