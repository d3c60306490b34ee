import collections
import os
import textwrap
import warnings
from pathlib import Path
from unittest import mock

import hypothesis
import pytest

# Before anything is built: the tests keep out of the user's cache, and subprocesses inherit theirs.
os.environ.setdefault("ASCENDC_CACHE", str(Path(__file__).resolve().parents[1] / "build" / "test-cache"))
os.environ.setdefault("ASCEND_LAUNCH_BLOCKING", "1")  # So that on the cuda engine a launch raises its own fault.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # The workers share the cores, so idle threads must not spin.
os.environ["XDG_DATA_HOME"] = str(Path(os.environ["ASCENDC_CACHE"]) / "data")  # ASCEND_OPP_PATH is in it.
os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(Path(os.environ["ASCENDC_CACHE"]) / "inductor"))

import torch
import torch._inductor.config

import ascendc
import ascendc.npu
from ascendc import engines
from ascendc.compiler.targets.cuda import modes
from support import ENGINE, cuda_request, source_file

hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the slow and exhaustive tests")
    parser.addoption("--compile-for-cuda", action="store_true", help="also pass each kernel through NVRTC, with no GPU")
    parser.addoption("--sanitize", help="build tests/runtime with these, as in address,undefined")


@pytest.fixture(scope="session", autouse=True)
def _compiled_for_cuda(request):
    engine = engines.current()
    load_kernel = engine.load_kernel

    def compile_and_load(instance, built):
        for half in cuda_request(instance, built).halves:
            modes.compile_in_mode(half, "kEffectAnalysis")
        return load_kernel(instance, built)

    with pytest.MonkeyPatch.context() as patch:
        if request.config.getoption("--compile-for-cuda"):
            patch.setattr(engine, "load_kernel", compile_and_load)
        yield


def pytest_collection_modifyitems(config, items):
    if config.getoption("--slow"):
        return
    cases_seen, left_out = collections.Counter(), set()
    for item in items:
        if mark := item.get_closest_marker("slow"):
            period = mark.kwargs.get("but_one_in")
            if period is None or cases_seen[item.function] % period != 0:
                left_out.add(item)
            cases_seen[item.function] += 1
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


def pytest_runtest_setup(item):
    for mark in item.iter_markers("only_on"):
        if mark.args[0] != ENGINE:
            pytest.skip(f"needs the {mark.args[0]} engine")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def dumps(tmp_path, monkeypatch):
    """The folder that dumps and failures go to. Inductor's traces go beside it."""
    monkeypatch.setattr(ascendc.config, "traced_fx_graph_cache", tmp_path / "dumps")
    with torch._inductor.config.patch({"trace.debug_dir": str(tmp_path / "traces")}):
        yield tmp_path / "dumps"


@pytest.fixture
def accuracy_reports(dumps, monkeypatch):
    """Switches the accuracy check on. Calling it returns the new reports. One that is never fetched fails the test."""
    monkeypatch.setattr(ascendc.config, "check_accuracy", True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ascendc.AccuracyWarning)

        def take():
            reports = [str(warning.message) for warning in caught if warning.category is ascendc.AccuracyWarning]
            caught.clear()
            return reports

        yield take
        assert take() == []


@pytest.fixture(scope="session")
def load_source():
    """Loads AscendC text as a file of its own. Line 1 is the text's first line that is not blank."""

    def load(text, **options):
        return ascendc.load(source_file(textwrap.dedent(text).lstrip("\n")), **options)

    return load


@pytest.fixture
def write(tmp_path):
    """Writes a file under tmp_path. Line 1 is the text's first line that is not blank."""

    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write_file


@pytest.fixture(scope="session")
def stored():
    """What an entry stores through its one int32_t pointer."""

    def run(entry):
        out = torch.zeros(1, dtype=torch.int32).npu()
        entry[1](out)
        return out.item()

    return run


@pytest.fixture(scope="session")
def project():
    """The operator project in aclnn/project. Its vendor folder is kept from the processes that other tests start."""
    with mock.patch.dict(os.environ):
        return ascendc.load_project(Path(__file__).parent / "aclnn/project")
