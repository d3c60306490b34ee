"""Gives each test a fresh compiler, and makes a fallback to eager an error."""

import warnings

import pytest
import torch
from torch._dynamo.utils import counters


@pytest.fixture(autouse=True)
def _reset_compiler_and_forbid_fallback():
    torch.compiler.reset()
    counters.clear()
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "npugraph_ex runs|cache_compile")
        yield
