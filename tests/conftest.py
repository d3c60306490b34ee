import os
import textwrap
from pathlib import Path

import pytest

# Before anything is built: the tests keep out of the user's cache, and subprocesses inherit theirs.
os.environ.setdefault("ASCENDC_CACHE", str(Path(__file__).resolve().parents[1] / "build" / "test-cache"))

import torch

import ascendc
import ascendc.npu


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
