import subprocess
import sys

import pytest

from support import ASCENDC, run_python


def test_the_command_sees_our_torch_npu_and_the_users_path(tmp_path):
    (tmp_path / "mine.py").touch()
    code = "import mine, torch, torch_npu; assert torch_npu.npu is torch.npu; raise SystemExit(7)"
    assert run_python(code, launcher=[*ASCENDC, "run"], check=False, PYTHONPATH=str(tmp_path)).returncode == 7


def test_python_is_this_environments_and_arguments_pass_untouched():
    command = [*ASCENDC, "run", "python", "-c", "import sys; print(sys.prefix, sys.argv[1:])", "--help", "a b;$c"]
    output = subprocess.check_output(command, env={"PATH": "/usr/bin:/bin"}, text=True)
    assert output == f"{sys.prefix} ['--help', 'a b;$c']\n"


@pytest.mark.parametrize(
    ("arguments", "status", "message"), [([], 1, "needs a command"), (["no-such"], 127, "no-such")]
)
def test_a_missing_command(arguments, status, message):
    done = subprocess.run([*ASCENDC, "run", *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == status
    assert message in done.stderr
