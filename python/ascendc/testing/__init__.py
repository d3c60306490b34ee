"""Helpers for testing ops."""

from ascendc.library._platform import override_platform

__all__ = ["override_platform"]
