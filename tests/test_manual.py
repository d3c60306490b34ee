"""The manual's whole examples run as they are printed."""

import re
import shlex
import sys

import pytest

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
        for words in map(shlex.split, block.splitlines() if language == "sh" else []):
            if words[0] == "cd":
                folder /= words[1]
            elif words == ["pip", "install", "."]:
                install(folder, site)
            else:
                must_fail = words[0] == "!"
                assert words[must_fail] == "ascendc"
                outputs.append(ascendc_command(*words[must_fail + 1 :], cwd=folder, status=must_fail))
    assert re.search(r"gradients +\d+ ok", outputs[-1])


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
