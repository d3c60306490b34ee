"""Upstream's name for the launcher of one generated kernel."""

from ascendc.backends._inductor.launcher import KernelLauncher as NPUCachingAutotuner

__all__ = ["NPUCachingAutotuner"]
