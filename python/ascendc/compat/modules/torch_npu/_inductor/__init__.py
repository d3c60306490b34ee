"""Upstream's names for the switches and the launcher of Inductor's kernels."""

import sys

from ascendc import config

__all__ = ["config"]

sys.modules[f"{__name__}.config"] = config
config._read_environment()  # Upstream reads the variables at this import.
