"""Times a function against baselines in interleaved rounds, so that drift in the machine cancels out."""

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
    subject_seconds: float  # Per call of the function under test.
    peer_seconds: float  # Per call of the baseline.
    speedup: float  # The median over rounds of the baseline's time divided by the function's.


class Replay:
    """Captures a function, after one warm-up. Calling the object replays the graph."""

    def __init__(self, function: Action) -> None:
        npu = torch.get_device_module("npu")
        self._function = function  # Keeps the captured tensors alive.
        self._graph = npu.NPUGraph()
        function()
        with npu.graph(self._graph):
            function()

    def __call__(self) -> None:
        self._graph.replay()


def compare(tested: Action, baseline: Action, rounds: int, wait: Action = tuple) -> Comparison:
    return compare_with_each(tested, [baseline], rounds, wait)[0]


def compare_with_each(
    tested: Action, baselines: Sequence[Action], rounds: int, wait: Action = tuple
) -> list[Comparison]:
    """`wait` is called at the end of each round, to synchronise a device that works in the background."""

    def seconds(function: Action, repeats: int) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            function()
        wait()
        return (time.perf_counter() - start) / repeats

    def repeats_per_round(function: Action) -> int:
        seconds(function, 2)  # Builds code and fills caches.
        return max(1, round(_ROUND_SECONDS / seconds(function, 1)))

    turns = [(function, repeats_per_round(function)) for function in (tested, *baselines)]
    own, *others = zip(*([seconds(*turn) for turn in turns] for _ in range(rounds)), strict=True)
    return [Comparison(median(own), median(other), median(map(operator.truediv, other, own))) for other in others]
