from ascendc.backends._report import log as logger

__all__ = ["logger"]
