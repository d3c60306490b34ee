import subprocess
import sys

import pytest

from support import ASCENDC, REPOSITORY, run_python

SAMPLES = REPOSITORY / "samples"


def test_quickstart(tmp_path):
    output = subprocess.check_output([sys.executable, SAMPLES / "quickstart.py"], cwd=tmp_path, text=True)
    assert "matches PyTorch" in output
    assert "speed-up" in output


@pytest.mark.torch_internals
def test_pybind_passes_its_tests_and_registers_nothing(tmp_path):
    pytest_command = ["python", "-m", "pytest", "-q", "-p", "no:cacheprovider", SAMPLES / "pybind" / "tests"]
    done = subprocess.run([*ASCENDC, "run", *pytest_command], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    code = "import op_extension, torch; assert not hasattr(torch.ops.ascendc_ops, 'ascendc_add')"
    run_python(code, launcher=[*ASCENDC, "run"], cwd=tmp_path)
