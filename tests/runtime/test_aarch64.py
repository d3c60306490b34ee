"""Most Ascend servers are aarch64. The headers, the runtime and a kernel are cross-compiled, and run under qemu."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import torch

from ascendc import _paths
from ascendc.compiler.build import toolchain
from ascendc.compiler.frontend.instance import Instance
from ascendc.compiler.frontend.passes import Passes
from ascendc.compiler.frontend.unit import Unit
from runtime.cmake_build import build_runtime

COMPILER, EMULATOR = "aarch64-linux-gnu-g++", "qemu-aarch64"

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not all(map(shutil.which, (COMPILER, EMULATOR))), reason="needs Debian's g++-aarch64-linux-gnu and qemu-user"
    ),
]


@pytest.fixture(autouse=True)
def _cross_compiler(monkeypatch):
    monkeypatch.setenv("CXX", COMPILER)


def including(path, files):
    path.write_text("".join(f'#include "{file}"\n' for file in sorted(files)))
    return path


def test_the_public_headers_compile(tmp_path):
    flags = ["-fsyntax-only", *(f"-I{folder}" for folder in toolchain.LANGUAGE_INCLUDES)]
    for_c = including(tmp_path / "headers.c", ["acl/acl.h", "ascendc/runtime.h"])
    toolchain.run_compiler([*flags, "-x", "c", "-std=c99", for_c], "The C headers", tmp_path)
    roots = [_paths.CSRC / "compat", _paths.CSRC / "language", toolchain.RUNTIME_INCLUDE]
    need_torch = {file for root in toolchain.TORCH_NPU_HEADERS for file in root.rglob("*.h")}
    headers = {file for root in roots for file in root.rglob("*.h")} - need_torch
    for_cxx = including(tmp_path / "headers.cpp", headers)
    arguments = [*flags, "-std=c++17", *toolchain.LANGUAGE_FLAGS, "-include", toolchain.LANGUAGE_HEADER, for_cxx]
    toolchain.run_compiler(arguments, "The C++ headers", tmp_path)


def test_a_kernel_gives_the_right_values_and_reports_a_fault(tmp_path):
    build_runtime(tmp_path)
    unit, program = Unit(Path(__file__).with_name("aarch64.asc")), tmp_path / "program"
    flags = ["-std=c++17", *toolchain.LANGUAGE_FLAGS, *toolchain.INSTRUMENTED_FLAGS]
    passes = Passes(Instance(unit), flags, tmp_path, [toolchain.TRAP_HEADER])
    text = passes.lower(passes.read(), None).text
    unit.compile(text, [*flags, *toolchain.TRAP_FLAGS, "-c", "-o", tmp_path / "program.o"], tmp_path)
    link = [f"-L{tmp_path}", f"-Wl,-rpath,{tmp_path}", "-lascendc_runtime", "-o", program]
    toolchain.run_compiler([tmp_path / "program.o", *link], "The program", tmp_path)

    x = torch.randn(128)
    done = subprocess.run(
        [EMULATOR, "-L", "/usr/aarch64-linux-gnu", program],
        input=" ".join(map(str, x.tolist())),
        env={name: value for name, value in os.environ.items() if not name.startswith("ASCEND")},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert "aarch64.asc:37: DataCopy" in done.stderr
    assert "in kernel increment" in done.stderr
    squares, results = torch.tensor([list(map(float, line.split())) for line in done.stdout.splitlines()]).T
    assert torch.equal(squares, x.half().square().float())
    torch.testing.assert_close(results, (squares.roll(-32) * -0.5).exp(), rtol=1e-6, atol=0)
