"""Fixtures that imitate a new process and an edited source file."""

import functools
import importlib
import sys
import textwrap

import pytest

import ascendc


@pytest.fixture
def cached(tmp_path):
    """Each call acts like a new process, because it shares only the folder with earlier calls."""
    return functools.partial(ascendc.cache_compile, cache_dir=tmp_path / "cache")


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Writes the user's module, and imports it afresh."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(source):
        (tmp_path / "users_model.py").write_text(textwrap.dedent(source))
        sys.modules.pop("users_model", None)
        importlib.invalidate_caches()
        return importlib.import_module("users_model")

    yield write
    sys.modules.pop("users_model", None)
