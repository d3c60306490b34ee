"""The manual's complete examples run as printed, and its table of settings matches the source."""

import os
import re
import runpy
import shlex
import sys
from unittest import mock

import pytest

from ascendc import config
from support import REPOSITORY, ascendc_command, code_blocks, install, run_command, run_python

DOCS = REPOSITORY / "docs"


def test_the_readme_example():
    (example,) = code_blocks(REPOSITORY / "README.md", "python")
    assert "assert" in example
    run_python(example)


@pytest.mark.slow
def test_the_example_op(tmp_path):
    (tmp_path / "kernel.asc").write_text(code_blocks(DOCS / "ops.md", "cpp")[0])
    (tmp_path / "op.py").write_text(code_blocks(DOCS / "ops.md", "python")[0])
    run_command(sys.executable, tmp_path / "op.py")


@pytest.mark.only_on("host")  # It needs two ranks.
@pytest.mark.slow
def test_the_distributed_example(tmp_path):
    (tmp_path / "script.py").write_text(code_blocks(DOCS / "distributed.md", "python")[0])
    torchrun, *words = shlex.split(code_blocks(DOCS / "distributed.md", "sh")[0])
    assert torchrun == "torchrun"
    launcher = [sys.executable, "-m", "torch.distributed.run", "--local-addr=127.0.0.1"]
    run_command(*launcher, *words, cwd=tmp_path, GLOO_SOCKET_IFNAME="lo")


def apply_diff(diff, folder):
    header, *lines = diff.splitlines()
    old, new = ("\n".join(line[1:] for line in lines if line[0] == sign) for sign in "-+")
    path = folder / header.removeprefix("--- ")
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.only_on("host")  # It shows the checker.
@pytest.mark.slow
def test_the_tutorial(tmp_path):
    folder, site, outputs = tmp_path, tmp_path / "site", []
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", (DOCS / "tutorial.md").read_text(), re.S | re.M):
        if language == "diff":
            apply_diff(block, folder)
        elif language == "python":
            run_python(block, cwd=folder, PYTHONPATH=str(site))
        for line in block.splitlines() if language == "sh" else []:
            words = shlex.split(line, comments=True)
            if words[0] == "cd":
                folder /= words[1]
            elif words == ["pip", "install", "."]:
                install(folder, site)
            else:
                assert words[0] == "ascendc"
                status = 1 if line.endswith("# fails") else 0
                outputs.append(ascendc_command(*words[1:], cwd=folder, status=status))
    assert any(re.search(r"gradients +\d+ ok", output) for output in outputs)
    assert re.search(r"demo::dense.*\n +values +\d+ ok", outputs[-1])


@pytest.mark.parametrize(
    ("page", "first_block"),
    [
        ("compile.md", 1),
        ("compile-cache.md", 0),
        ("inductor.md", 0),
        pytest.param("graph-updates.md", 0, marks=pytest.mark.only_on("host")),
    ],
)
@pytest.mark.slow
def test_the_examples_of_a_page(page, first_block, tmp_path):
    example = "\n".join(code_blocks(DOCS / page, "python")[first_block:])
    assert "assert" in example
    run_python(example, cwd=tmp_path)


def documented_settings(prefix):
    """The names with this prefix in the first column of the table in settings.md."""
    first_cells = re.findall(r"^\| (.*?) \|", (DOCS / "settings.md").read_text(), re.M)
    return set(re.findall(rf"`({re.escape(prefix)}\w+)`", " ".join(first_cells)))


def variables_named_in_the_source():
    """The ASCENDC_* names that appear as whole string literals, except macros and the keys of a dict of defines."""
    patterns = ("python/**/*.py", "ops/**/*.py", "csrc/**/*.cpp", "csrc/**/*.h")
    source = "\n".join(path.read_text() for pattern in patterns for path in REPOSITORY.glob(pattern))
    directives = "\n".join(re.findall(r"^\s*#(?:if|ifdef|ifndef|elif|define) .*", source, re.M))
    return set(re.findall(r'"(ASCENDC_[A-Z_]*[A-Z])"(?!:)', source)) - set(re.findall(r"\w+", directives))


def variables_read_by_config():
    """ascendc.config puts its variables' names together at run time, so this runs a copy and records its reads."""
    with mock.patch.object(os.environ, "get", wraps=os.environ.get) as get:
        runpy.run_path(config.__file__)
    return {call.args[0] for call in get.call_args_list if call.args[0].startswith("ASCENDC_")}


def test_the_settings_table_lists_every_variable():
    assert documented_settings("ASCENDC_") == variables_named_in_the_source() | variables_read_by_config()


def test_the_settings_table_lists_every_switch():
    switches = {f"config.{name}" for name in config.__annotations__ if not name.startswith("_")}
    assert documented_settings("config.") == switches
