"""Times an op against its reference."""

import operator
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

import torch

from ascendc._accuracy.copies import map_tensors, on_cpu
from ascendc.testing._op_under_test import OpUnderTest

Action = Callable[[], object]

_ROUND_SECONDS = 0.05


@dataclass(frozen=True)
class Comparison:
    subject_seconds: float  # Per call of the function under test.
    peer_seconds: float  # Per call of the baseline.
    speedup: float  # The median over rounds of the baseline's time divided by the function's.


def benchmark(
    op: Any,
    shape: Sequence[int],
    dtype: torch.dtype | None = None,
    *,
    reference: Callable[..., Any] | None = None,
    samples: Callable[..., Iterable[Any]] | None = None,
    rounds: int = 7,
) -> dict[str, Comparison]:
    """Times the op's first sample of that shape, in rounds that alternate with its reference.

    The keys are "eager", "graphed" and "torch.compile". In the last, the eager op is compared with the reference as
    Inductor compiles it for the CPU. Each value has `subject_seconds` for the op, `peer_seconds` and `speedup`.
    """
    tested = OpUnderTest(op, reference, samples, None if dtype is None else [dtype])
    if not (made := tested.samples(tested.dtypes[0], tuple(shape))):
        raise ValueError(f"The samples of {tested.name} have nothing for shape {list(shape)}. Choose another.")
    sample = made[0]
    compiled = torch.compile(tested.reference, dynamic=False)
    npu = torch.get_device_module("npu")

    def call(function: Callable[..., Any], arguments: Sequence[Any]) -> Action:
        positional, keywords = tested.split(arguments)
        return lambda: function(*positional, **keywords)

    op_call, reference_call = call(tested.overload, sample), call(tested.reference, map_tensors(torch.clone, sample))
    try:
        graphed_reference: Action = Replay(reference_call)
    except RuntimeError:  # A reference may read values on the host, and then it can only run eagerly.
        graphed_reference = reference_call
    pairs: dict[str, tuple[Action, Action]] = {
        "eager": (op_call, reference_call),
        "graphed": (Replay(op_call), graphed_reference),
        "torch.compile": (op_call, call(compiled, on_cpu(sample))),
    }
    return {mode: compare(ours, [baseline], rounds, npu.synchronize)[0] for mode, (ours, baseline) in pairs.items()}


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


def compare(tested: Action, baselines: Sequence[Action], rounds: int, wait: Action = tuple) -> list[Comparison]:
    """Times the functions in interleaved rounds, so that drift in the machine cancels out.

    `wait` is called at the end of each round, to synchronise a device that works in the background.
    """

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
