"""Where the SDK's files are: inside the package once installed, or at the top of a checkout."""

import sys
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
_ROOT = PACKAGE if (PACKAGE / "csrc").is_dir() else PACKAGE.parents[1]

CMAKE = _ROOT / "cmake"
COMPAT_MODULES = PACKAGE / "compat" / "modules"
CSRC = _ROOT / "csrc"
OPS = _ROOT / "ops"
SAMPLES = _ROOT / "samples"

# Runs the `ascendc` command. It has -E because pip's build isolation hides installed packages through PYTHONPATH.
COMMAND = (sys.executable, "-E", str(PACKAGE / "cli" / "__main__.py"))


def library_dir() -> Path:
    """The folder of the runtime library. Calling this also loads the library."""
    from ascendc import _runtime

    return Path(_runtime.__file__).with_name("lib")
