import re
import sys

import pytest
import torch
from torch.testing import assert_close

import ascendc
from backends.compiling import randn
from support import capture, repeat, run_command, run_python

pytestmark = pytest.mark.slow


def model(x, weight):
    hidden = x.sin() @ weight
    hidden = hidden.relu() @ weight
    return hidden.tanh()


@pytest.fixture
def corrupted():
    """Inductor's own switch makes the second of the three kernels compute x + 1."""
    options = {f"{generator}.inject_relu_bug_TESTING_ONLY": "accuracy" for generator in ("cpp", "triton")}
    return torch.compile(model, options=options, dynamic=True), (randn(4, 8), randn(8, 8))


@pytest.mark.torch_internals
def test_a_corrupt_kernel_is_pinpointed_and_its_script_repeats_the_fault(corrupted, accuracy_reports):
    fast, (x, weight) = corrupted
    fast(x, weight)
    (report,) = accuracy_reports()
    hidden = x.sin() @ weight
    worst = [
        int(index) for index in torch.unravel_index((hidden + 1 - hidden.relu()).abs().argmax().cpu(), hidden.shape)
    ]
    assert re.match(r"CHECK ACCURACY FAILED! In kernel \w+_fused_relu_1,", report)
    assert re.findall(r"^  at (.*)", report, re.MULTILINE) == [
        f"{__file__}:{model.__code__.co_firstlineno + 2}: hidden = hidden.relu() @ weight"
    ]
    assert f"The worst is {worst}" in report
    assert report.splitlines()[1] in repeat(report)


def test_the_switches_act_without_a_recompile(corrupted, accuracy_reports, dumps, monkeypatch):
    fast, inputs = corrupted
    monkeypatch.setattr(ascendc.config, "check_accuracy", False)
    wrong = fast(*inputs)
    assert not dumps.exists()
    with torch._dynamo.config.patch(error_on_recompile=True):
        ascendc.config.check_accuracy = True
        assert_close(fast(*inputs), wrong)
        assert len(accuracy_reports()) == 1
        monkeypatch.setattr(ascendc.config, "force_fallback_kernel_id", [1])
        assert_close(fast(*inputs), model(*inputs))


def test_a_dumped_script_repeats_a_correct_launch(corrupted, dumps, monkeypatch):
    monkeypatch.setattr(ascendc.config, "dump_fx_graph", True)
    fast, inputs = corrupted
    fast(*inputs)
    (script,) = (path for path in dumps.glob("*/*.py") if "aten.tanh" in path.read_text())
    assert "agrees with plain PyTorch on data.pth" in run_command(sys.executable, script)


def test_dumped_output_code_runs_alone(dumps, monkeypatch):
    monkeypatch.setattr(ascendc.config, "dump_fx_graph", True)
    torch.compile(lambda x: x + 2)(randn(4))
    (code,) = dumps.parent.rglob("output_code.py")
    run_python(f"""
        import runpy, torch
        call = runpy.run_path({str(code)!r})["call"]
        assert call([torch.ones(4, device="npu")])[0].tolist() == [3] * 4
    """)


@pytest.mark.parametrize("switch", ["dump_fx_graph", "check_accuracy"])
def test_a_capture_refuses_the_switches(corrupted, dumps, monkeypatch, switch):
    fast, inputs = corrupted
    fast(*inputs)
    monkeypatch.setattr(ascendc.config, switch, True)
    with pytest.raises(ascendc.GraphError, match=f"{switch} needs the values"):
        capture(lambda: fast(*inputs))
    monkeypatch.setattr(ascendc.config, switch, False)
    graph, result = capture(lambda: fast(*inputs))
    graph.replay()
    assert_close(result, fast(*inputs))
