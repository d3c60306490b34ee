"""Times a subject against its peer in interleaved rounds, so that drift in the machine cancels out."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

_ROUND_SECONDS = 0.05


@dataclass(frozen=True)
class Comparison:
    subject_seconds: float
    peer_seconds: float
    speedup: float  # The median over rounds of the peer's time divided by the subject's.


def compare(subject: Callable[[], object], peer: Callable[[], object], rounds: int) -> Comparison:
    repeats = [_repeats_per_round(function) for function in (subject, peer)]
    times = [(_time(subject, repeats[0]), _time(peer, repeats[1])) for _ in range(rounds)]
    ours, theirs = (statistics.median(column) for column in zip(*times, strict=True))
    return Comparison(ours, theirs, statistics.median(peer_time / own_time for own_time, peer_time in times))


def _repeats_per_round(function: Callable[[], object]) -> int:
    _time(function, 2)  # Builds code and fills caches.
    return max(1, round(_ROUND_SECONDS / _time(function, 1)))


def _time(function: Callable[[], object], repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        function()
    return (time.perf_counter() - start) / repeats
