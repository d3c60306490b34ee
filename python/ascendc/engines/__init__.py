"""Everything in Python that differs between the engines. Other code uses `current()`, and never compares its name."""

from ascendc.engines.selection import current

__all__ = ["current"]
