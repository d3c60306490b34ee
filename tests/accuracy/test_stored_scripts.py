"""Scripts that users have saved must keep running, so the files in stored/ must never be regenerated.

They are format 1, as the first release wrote it. Their paths were made relative, and the kernel's C++ lost the lines
that only one version of torch compiles.
"""

import runpy
import sys
from pathlib import Path

import pytest
import torch

from support import ENGINE

pytestmark = pytest.mark.torch_internals

MODEL = """
    import torch

    import ascendc


    @ascendc.op("stored::negate", dtypes=torch.float32)
    def negate(x: torch.Tensor) -> torch.Tensor:
        return torch.empty_like(x)


    negate.launch(lambda y, x: y.copy_(x))
    negate.reference(torch.neg)
    raise SystemExit("The rest of the user's program must not run.")
"""


@pytest.fixture
def run_stored(tmp_path, monkeypatch, capsys):
    """Runs a stored script on those arguments, and returns its exit status and what it printed."""

    def run(kind, *args, edit=lambda text: text):
        script = tmp_path / "script.py"
        script.write_text(edit((Path(__file__).with_name("stored") / f"{kind}.py.txt").read_text()))
        is_on_npu = [True for value in args if isinstance(value, torch.Tensor)]
        tolerances = {"default": {"rtol": 1.3e-6, "atol": 1e-5}}
        record = {"format": 1, "args": list(args), "is_on_npu": is_on_npu, "tolerances": tolerances}
        torch.save(record, tmp_path / "data_fail_0.pth")
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [str(script)])
        monkeypatch.setattr(sys, "path", list(sys.path))
        monkeypatch.setenv("ASCENDC_ENGINE", ENGINE)
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(str(script), run_name="__main__")
        return stop.value.code, capsys.readouterr().out

    return run


def test_an_op(run_stored, write):
    write("model.py", MODEL)
    status, output = run_stored("op", torch.ones(2, 3))
    assert status == 1
    assert "In op stored::negate" in output
    assert "got 1, expected -1" in output
    assert run_stored("op", torch.zeros(2, 3))[0] == 0


def test_a_fusion(run_stored):
    status, output = run_stored("fusion", torch.ones(2, 3))
    assert status == 1
    assert "In fusion sin_exp" in output
    assert run_stored("fusion", torch.ones(2, 3), edit=lambda text: text.replace("aten.cos", "aten.sin"))[0] == 0


@pytest.mark.slow
@pytest.mark.only_on("host")
def test_a_kernel(run_stored):
    args = torch.ones(2, 3), torch.zeros(2, 3), 3, 2, 3, 2  # The kernel's four, and then the sizes for its graph.
    assert run_stored("kernel", *args) == (0, "kernel cpp_fused_add_0 agrees with plain PyTorch on data_fail_0.pth.\n")
    status, output = run_stored("kernel", *args, edit=lambda text: text.replace("(arg0_1, 1)", "(arg0_1, 2)"))
    assert status == 1
    assert "output 0 (buf0) differs in 6 of 6 elements" in output
