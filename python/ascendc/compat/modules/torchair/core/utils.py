"""torchair's name for the compile stack's logger."""

from ascendc.backends._report import log as logger

__all__ = ["logger"]
