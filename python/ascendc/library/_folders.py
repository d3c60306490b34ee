"""An op is a folder with an `op.py`. No list names the ops, so they are found by looking."""

import importlib.util
import sys
from pathlib import Path
from types import ModuleType

_modules: dict[Path, ModuleType] = {}


def op_folders(root: Path) -> list[Path]:
    return sorted(script.parent for script in root.glob("*/op.py"))


def load_op_folder(folder: Path, package: str) -> ModuleType:
    """Runs the folder's `op.py`, once, as the module `<package>.<folder name>`."""
    script = (folder / "op.py").resolve()
    if script not in _modules:
        spec = importlib.util.spec_from_file_location(f"{package}.{folder.name}", script)
        assert spec is not None
        assert spec.loader is not None
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        _modules[script] = module
    return _modules[script]
