import subprocess

import pytest

from support import ASCENDC


@pytest.fixture
def run(tmp_path):
    """Runs a command under `ascendc run`, in tmp_path."""

    def run_command(*command, check=True):
        done = subprocess.run(
            [*ASCENDC, "run", *command], cwd=tmp_path, capture_output=True, errors="replace", timeout=600, check=False
        )
        assert not check or done.returncode == 0, f"exit status {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    return run_command
