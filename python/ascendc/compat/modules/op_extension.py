"""The extension that torch_npu's examples import. This loads the user's if there is one, or else our pybind sample."""

import importlib.util
import sys
from pathlib import Path
from types import ModuleType

import ascendc
from ascendc import _paths


def _holds_this_module(folder: Path) -> bool:
    """Compares contents, because the package and each toolkit folder have their own copy of this file."""
    candidate = folder / Path(__file__).name
    return candidate.is_file() and candidate.read_bytes() == Path(__file__).read_bytes()


def _import_users_extension() -> ModuleType | None:
    """`ascendc run` puts this folder ahead of installed packages, so look again without it."""
    search_path = list(sys.path)
    stand_in = sys.modules.pop(__name__)
    sys.path[:] = [entry for entry in search_path if not _holds_this_module(Path(entry))]
    try:
        spec = importlib.util.find_spec(__name__)
    finally:
        sys.path[:] = search_path
        sys.modules[__name__] = stand_in
    if spec is None or spec.loader is None:  # A bare folder of that name, such as unbuilt sources, is not a module.
        return None
    module = sys.modules[__name__] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return sys.modules[__name__]


sys.modules[__name__] = _import_users_extension() or ascendc.load(_paths.SAMPLES / "pybind" / "op_extension.asc")
