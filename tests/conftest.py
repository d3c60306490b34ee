import os
import textwrap
from pathlib import Path

import pytest

# Before anything is built: the tests keep out of the user's cache, and subprocesses inherit theirs.
os.environ.setdefault("ASCENDC_CACHE", str(Path(__file__).resolve().parents[1] / "build" / "test-cache"))
os.environ.setdefault("ASCEND_LAUNCH_BLOCKING", "1")  # So that on the cuda engine a launch raises its own fault.

import torch

import ascendc
import ascendc.npu
from ascendc.compiler import kernels
from ascendc.compiler.cuda import modes
from support import ENGINE, request_for


def pytest_addoption(parser):
    parser.addoption("--probe-for-cuda", action="store_true", help="also pass each kernel through NVRTC, with no GPU")


@pytest.fixture(scope="session", autouse=True)
def _probed_for_cuda(request):
    build = kernels.Entry._instantiate

    def build_and_probe(entry, *choices):
        launcher = build(entry, *choices)
        modes.compile_in_mode(request_for(entry, *choices), "kProbe")
        return launcher

    with pytest.MonkeyPatch.context() as patch:
        if request.config.getoption("--probe-for-cuda"):
            patch.setattr(kernels.Entry, "_instantiate", build_and_probe)
        yield


def pytest_runtest_setup(item):
    for mark in item.iter_markers("only_on"):
        if mark.args[0] != ENGINE:
            pytest.skip(f"needs the {mark.args[0]} engine")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def load_source(tmp_path_factory):
    """Loads AscendC text as a file of its own. Line 1 is the text's first line that is not blank."""

    def load(text, **options):
        path = tmp_path_factory.mktemp("source") / "kernel.asc"
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return ascendc.load(path, **options)

    return load
