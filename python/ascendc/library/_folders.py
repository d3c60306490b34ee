"""Loads ops from folders.

A project has one folder per op, which holds an `op.py`. The shipped ops are laid out in the same way. They are loaded
one at a time, because only the user's own `import ascendc_ops` may register them all.
"""

import functools
import hashlib
import importlib.machinery
import importlib.util
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ascendc import _paths
from ascendc.library._registry import declared_ops

if TYPE_CHECKING:
    from ascendc.library._declaration import Op

PACKAGE_PREFIX = "_ascendc_project_"


def op_folders(root: Path) -> list[Path]:
    return sorted(script.parent for script in root.glob("*/op.py"))


def find_op_folders(path: Path) -> list[Path]:
    """`path` is a project, its ops folder, one op's folder or an op.py."""
    path = path.resolve()
    path = path.parent if path.name == "op.py" else path
    return [path] if (path / "op.py").is_file() else op_folders(path / "ops") or op_folders(path)


def load_op_folder(folder: Path) -> list["Op"]:
    """Imports the op.py without installing it. A synthetic parent package makes its relative imports work."""
    package = f"{PACKAGE_PREFIX}{hashlib.sha256(os.fsencode(folder.parent)).hexdigest()[:8]}"
    if package not in sys.modules:
        spec = importlib.machinery.ModuleSpec(package, None, is_package=True)
        spec.submodule_search_locations = [str(folder.parent)]
        sys.modules[package] = importlib.util.module_from_spec(spec)
    importlib.import_module(f"{package}.{folder.name}.op")
    return [op for op in declared_ops.values() if op.__module__.startswith(f"{package}.{folder.name}.")]


def shipped_op_names() -> list[str]:
    return [folder.name for folder in op_folders(_paths.OPS)]


@functools.cache
def load_shipped_op(name: str) -> "Op":
    """Registers `torch.ops.ascendc_ops.ascendc_<name>` and no other op. It is safe while tracing or capturing."""
    if name not in shipped_op_names():
        raise LookupError(f"There is no shipped op named {name!r}. They are: {', '.join(shipped_op_names())}.")
    (op,) = load_op_folder(_paths.OPS / name)
    return op
