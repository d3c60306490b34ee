"""Times a subject against its peer in interleaved rounds, so that drift in the machine cancels out."""

import operator
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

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
    return compare_with_each(subject, [peer], rounds, wait)[0]


def compare_with_each(subject: Action, peers: Sequence[Action], rounds: int, wait: Action = tuple) -> list[Comparison]:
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

    turns = [(function, repeats_per_round(function)) for function in (subject, *peers)]
    ours, *of_each_peer = zip(*([seconds(*turn) for turn in turns] for _ in range(rounds)), strict=True)
    return [
        Comparison(median(ours), median(theirs), median(map(operator.truediv, theirs, ours))) for theirs in of_each_peer
    ]
