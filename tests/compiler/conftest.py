import textwrap

import pytest
import torch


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
