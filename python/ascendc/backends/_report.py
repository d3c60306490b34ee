"""Reports what the compile stack did, through counters, the log and warnings."""

import collections
import logging
import warnings

from ascendc.backends import _dynamo

log = logging.getLogger("ascendc.backends")


def counters() -> collections.Counter[str]:
    """A snapshot of the process's counts of fusions (`fused_rms_norm`), captures, recaptures and cache hits."""
    return _dynamo.counters["npugraph_ex"].copy()


def count(event: str, times: int = 1) -> None:
    _dynamo.counters["npugraph_ex"][event] += times


def warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)


def warn_fallback(title: str, fallback: str, reason: str) -> None:
    """`title` names the backend, and `fallback` says what it runs in place of a captured graph."""
    count("uncaptured")
    warn(f"{title} runs {fallback}, because {reason}.")
