"""Where the SDK's files are: inside the package once installed, or at the top of a checkout."""

import importlib
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
_ROOT = PACKAGE if (PACKAGE / "csrc").is_dir() else PACKAGE.parents[1]

CMAKE = _ROOT / "cmake"
COMPAT_MODULES = PACKAGE / "compat" / "modules"
CSRC = _ROOT / "csrc"
OPS = _ROOT / "ops"
SAMPLES = _ROOT / "samples"


def library_dir() -> Path:
    """The folder of the runtime library, which this also loads."""
    return Path(str(importlib.import_module("ascendc._runtime").__file__)).with_name("lib")
