"""`op_build`, which a project's CMake runs on its host code to get the sources of the aclnn API."""

import argparse
import sys
from pathlib import Path

from ascendc import _paths
from ascendc.compiler.toolkit import op_build


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="op_build", description="Writes the aclnn functions of a project's ops.")
    parser.add_argument("library", type=Path, help="the project's host code, as a shared library")
    parser.add_argument("folder", type=Path, help="where to write")
    options = parser.parse_args(words)
    _paths.library_dir()  # The host code needs the runtime, and may have no path to it.
    for op in op_build.generate(options.library, options.folder):
        if op.refusal:
            print(f"op_build: calling {op.name} will be an error, because {op.refusal}", file=sys.stderr)
    return 0
