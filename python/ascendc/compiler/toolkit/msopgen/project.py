"""Writes a new operator project, or more ops into one. It never replaces a file."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from ascendc._errors import BuildError
from ascendc.compiler.projects.presets import DEFAULT_VENDOR
from ascendc.compiler.toolkit.msopgen import sources
from ascendc.compiler.toolkit.msopgen.description import Op

_PRESETS = {"version": 3, "configurePresets": [{"name": "default", "cacheVariables": {"vendor_name": DEFAULT_VENDOR}}]}
_SHARED_FILES = {
    "build.sh": """#!/bin/sh
# Builds the ops with ascendc-ops, and packs them as build_out/custom_opp_*.run. Run that file to install them.
exec ascendc build --installer "$(dirname "$0")" "$@"
""",
    "CMakePresets.json": json.dumps(_PRESETS, indent=2) + "\n",
    "op_kernel/CMakeLists.txt": """# The kernels' options. build.sh does not run CMake, but reads lines like this:
# add_ops_compile_options(ALL OPTIONS -DTILE=256 -I${CMAKE_CURRENT_SOURCE_DIR}/include --cce-auto-sync=off)
""",
}


def write(ops: Sequence[Op], folder: Path, families: Sequence[str]) -> None:
    """The ops are declared for these families of chips."""
    files: dict[str, str] = {}
    for op in ops:
        for name, text in sources.of(op, families).items():
            if name in files:
                raise BuildError(f"Two ops need the file {name}. Rename {op.name}.")
            if os.path.lexists(folder / name):
                raise BuildError(f"{folder / name} exists, so nothing was written. Name another folder with -out.")
            files[name] = text
    files |= {name: text for name, text in _SHARED_FILES.items() if not os.path.lexists(folder / name)}
    for half in ("op_host", "op_kernel"):
        (folder / half).mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).touch(0o777 if name.endswith(".sh") else 0o666, exist_ok=False)
        (folder / name).write_text(text, encoding="utf-8", errors="backslashreplace")
