"""A stand-alone program, built with `ascendc cc`, has only the environment to switch the checker on."""

import os
import subprocess

import pytest

from ascendc.compiler.toolkit import driver

pytestmark = pytest.mark.only_on("host")

SOURCE = """\
#include <cstdio>
#include <cstdlib>
#include "acl/acl.h"
#include "kernel_operator.h"
using namespace AscendC;
__global__ __aicore__ void fill(GM_ADDR y, int count) {
  GlobalTensor<float> target;
  target.SetGlobalBuffer((__gm__ float*)y);
  TPipe pipe;
  TBuf<> tile;
  pipe.InitBuffer(tile, 256);
  LocalTensor<float> values = tile.Get<float>();
  Duplicate(values, -1.0f, 64);
  Abs(values, values, 64);
  PipeBarrier<PIPE_ALL>();
  DataCopy(target, values, count);
  if (count == 8) SetFlag<HardEvent::V_S>(0);
}
int main(int, char** arguments) {
  void* y;
  if (aclInit(nullptr) || aclrtSetDevice(0) || aclrtMalloc(&y, 64, ACL_MEM_MALLOC_HUGE_FIRST)) return 1;
  for (int launch = 0; launch < 2; ++launch) fill<<<1, nullptr, nullptr>>>(y, std::atoi(arguments[1]));
  std::printf("%d", aclrtSynchronizeDevice());
}
"""
FINE, FAULT = "0", "507035"


def build(folder, *options):
    (folder / "fill.asc").write_text(SOURCE)
    assert driver.run(["-O0", *options, str(folder / "fill.asc"), "-o", str(folder / "fill")]) == 0

    def run(count, **settings):
        environment = {key: value for key, value in os.environ.items() if not key.startswith("ASCENDC_CHECK")}
        command = [folder / "fill", str(count)]
        done = subprocess.run(command, env=environment | settings, capture_output=True, text=True, check=False)
        return done.stdout, done.stderr

    return run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return build(tmp_path_factory.mktemp("program"))


def test_a_fault_is_printed_and_fails_the_next_wait(run):
    status, printed = run(24, ASCENDC_CHECK="1")
    assert status == FAULT
    assert "fill.asc:16: DataCopy: writes 96 bytes at offset 0 of argument 1, which has 64" in printed
    assert run(16, ASCENDC_CHECK="1") == run(24) == run(24, ASCENDC_CHECK="0") == (FINE, "")


def test_a_warning_is_printed_once(run):
    status, printed = run(8, ASCENDC_CHECK="1")
    assert (status, printed.count("[stray-flag]")) == (FINE, 1)


def test_the_environment_silences_rules(run):
    assert run(12, ASCENDC_CHECK="1", ASCENDC_CHECK_IGNORE="overlap")[0] == FAULT
    assert run(12, ASCENDC_CHECK="1", ASCENDC_CHECK_IGNORE="overlap, copy-length") == (FINE, "")


def test_strict_mode_by_the_environment_or_by_the_build(run, tmp_path):
    unsynchronised = build(tmp_path, "--cce-auto-sync=off")
    for status, printed in (run(16, ASCENDC_CHECK="strict"), unsynchronised(16, ASCENDC_CHECK="1")):
        assert status == FAULT
        assert "fill.asc:14: Abs" in printed
        assert "PipeBarrier<PIPE_V>" in printed


@pytest.mark.parametrize(
    ("settings", "choices"),
    [({"ASCENDC_CHECK": "yes"}, "0, 1, strict"), ({"ASCENDC_CHECK_IGNORE": "races"}, "pipe-race")],
)
def test_a_bad_setting_is_refused(run, settings, choices):
    status, printed = run(16, **settings)
    assert status == ""
    assert choices in printed
