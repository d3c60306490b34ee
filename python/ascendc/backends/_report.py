"""What the compile stack did, as counts and in the log."""

import collections
import logging
import warnings

from ascendc.backends import _dynamo

log = logging.getLogger("ascendc.backends")


def counters() -> collections.Counter[str]:
    """A snapshot of the process's counts of fusions (`fused_rms_norm`), captures, recaptures and cache hits."""
    return _dynamo.live_counters().copy()


def count(event: str, times: int = 1) -> None:
    _dynamo.live_counters()[event] += times


def warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)


def warn_eager(what: str, reason: str, title: str) -> None:
    count("uncaptured")
    warn(f"{title} runs {what} eagerly, because {reason}.")


def warn_uncaptured(what: str, reason: str, title: str = "npugraph_ex") -> None:
    count("uncaptured")
    warn(f"{title} runs {what} without capturing it, because {reason}.")
