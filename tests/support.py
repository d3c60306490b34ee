"""Helpers that tests in several folders share."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import torch

REPOSITORY = Path(__file__).resolve().parents[1]
ASCENDC = [sys.executable, "-m", "ascendc.cli"]


def run_python(code, *, launcher=(), cwd=None, check=True, **environment):
    """Runs a script in a new process, for whatever a process can do only once."""
    command = [*launcher, sys.executable, "-c", textwrap.dedent(code)]
    env = {**os.environ, **environment}
    done = subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True, timeout=600, check=False)
    assert not check or done.returncode == 0, f"exit status {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def capture(function, **options):
    """The graph of one call, and that call's result."""
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph, **options):
        result = function()
    return graph, result
