"""The manual's whole examples run as they are printed."""

import re
import subprocess
import sys

from support import REPOSITORY, run_python


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (REPOSITORY / page).read_text(), re.DOTALL | re.MULTILINE)


def test_the_readme_example():
    (example,) = code_blocks("README.md", "python")
    assert "assert" in example
    run_python(example)


def test_the_example_op(tmp_path):
    (tmp_path / "kernel.asc").write_text(code_blocks("docs/ops.md", "cpp")[0])
    (tmp_path / "op.py").write_text(code_blocks("docs/ops.md", "python")[0])
    assert subprocess.run([sys.executable, tmp_path / "op.py"], check=False).returncode == 0
