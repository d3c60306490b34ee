"""Where the SDK's files are: inside the package once installed, or at the top of a checkout."""

import importlib
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE if (_PACKAGE / "csrc").is_dir() else _PACKAGE.parents[1]

CSRC = _ROOT / "csrc"
OPS = _ROOT / "ops"
SAMPLES = _ROOT / "samples"


def library_dir() -> Path:
    """The folder of the runtime library, which this also loads."""
    return Path(str(importlib.import_module("ascendc._runtime").__file__)).with_name("lib")
