"""How long an edit takes to reach Python, against torch's own extension loader on an empty module."""

import os
import shutil
import statistics
import tempfile
from pathlib import Path

import torch
from _common import seconds
from rich.console import Console
from torch.utils import cpp_extension

import ascendc
import ascendc.npu

KERNEL = Path(__file__).parents[1] / "samples" / "elementwise" / "ops" / "scale" / "kernel.asc"
EMPTY_MODULE = "#include <torch/extension.h>\nPYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {}\n"
EDITS = 5


def main(scratch: Path) -> None:
    # Wraps the compiler, to count how often it starts.
    starts, wrapper = scratch / "starts", scratch / "c++"
    wrapper.write_text(f'#!/bin/sh\necho >> "{starts}"\nexec "{shutil.which("c++")}" "$@"\n')
    wrapper.chmod(0o700)
    os.environ.update(ASCENDC_CACHE=str(scratch / "cache"), CXX=str(wrapper))
    source, console = scratch / "kernel.asc", Console()

    def load() -> None:
        ascendc.load(source).scale_kernel.of(torch.float32)

    edited = []
    with console.status("ascendc.load"):
        for edit in range(EDITS):
            source.write_text(f"{KERNEL.read_text()}\nconstexpr int kEdit = {edit};\n")
            edited.append(seconds(load))
        starts.write_text("")
        cached, compilers = seconds(load), starts.read_text().count("\n")

    del os.environ["CXX"]
    (scratch / "empty.cpp").write_text(EMPTY_MODULE)
    with console.status("torch.utils.cpp_extension.load"):
        peer = seconds(lambda: cpp_extension.load("empty", [str(scratch / "empty.cpp")], build_directory=str(scratch)))

    ours = statistics.median(edited)
    print(f"cpp_extension.load, empty module: {peer:6.2f} s")
    print(f"ascendc.load after an edit:       {ours:6.2f} s, {ours / peer:.3f} of that")
    print(f"ascendc.load, cached:             {cached:6.3f} s, with {compilers} compilers started")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
