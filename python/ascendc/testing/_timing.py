"""Times a subject against its peer in interleaved rounds, so that drift in the machine cancels out."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch

Action = Callable[[], object]

_ROUND_SECONDS = 0.05


@dataclass(frozen=True)
class Comparison:
    subject_seconds: float
    peer_seconds: float
    speedup: float  # The median over rounds of the peer's time divided by the subject's.


class Replay:
    """Captures a function, after one warm-up. Calling this replays it."""

    def __init__(self, function: Action) -> None:
        npu = torch.get_device_module("npu")
        self._function = function  # Keeps the captured tensors alive.
        self._graph = npu.NPUGraph()
        function()
        with npu.graph(self._graph):
            function()

    def __call__(self) -> None:
        self._graph.replay()


def compare(subject: Action, peer: Action, rounds: int, wait: Action = tuple) -> Comparison:
    """`wait` ends each round, for a device that works in the background."""

    def seconds(function: Action, repeats: int) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            function()
        wait()
        return (time.perf_counter() - start) / repeats

    def repeats_per_round(function: Action) -> int:
        seconds(function, 2)  # Builds code and fills caches.
        return max(1, round(_ROUND_SECONDS / seconds(function, 1)))

    own_repeats, peer_repeats = repeats_per_round(subject), repeats_per_round(peer)
    times = [(seconds(subject, own_repeats), seconds(peer, peer_repeats)) for _ in range(rounds)]
    ours, theirs = (statistics.median(column) for column in zip(*times, strict=True))
    return Comparison(ours, theirs, statistics.median(peer_time / own_time for own_time, peer_time in times))
