import subprocess
import textwrap

import pytest
import torch

from support import ASCENDC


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
