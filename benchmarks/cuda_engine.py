"""The shipped ops on the cuda engine, against a copy, eager PyTorch and torch.compile on the same GPU.

Run it with ASCENDC_ENGINE=cuda. The peers run on plain CUDA tensors, in a process of their own.
"""

import itertools
import statistics
from collections.abc import Callable
from typing import Any

import _ops
import torch
from _common import in_new_process
from _ops import Case
from rich.console import Console
from rich.table import Table

ROWS, WIDTH, ROUNDS = 16384, 4096, 15
TINY = "add, float32, 8x2048"


def cases(device: str) -> dict[str, Case]:
    return {
        "add, float32": _ops.cases(ROWS, WIDTH, torch.float32, device)["add"],
        TINY: _ops.cases(8, 2048, torch.float32, device)["add"],
        "rms_norm, 98304x128": _ops.cases(98304, 128, torch.bfloat16, device)["rms_norm"],
        **_ops.cases(ROWS, WIDTH, torch.bfloat16, device),
    }


def microseconds(device: Any, graph: Any, name: str, function: Callable[..., Any], *inputs: torch.Tensor) -> float:
    """The time per call in a replayed graph, as the median of the rounds."""
    calls = 100 if name == TINY else 10
    function(*inputs)
    with device.graph(graph):
        for _ in range(calls):
            function(*inputs)
    events = [device.Event(enable_timing=True) for _ in range(ROUNDS + 1)]
    for event in events:
        graph.replay()
        event.record()
    device.synchronize()
    rounds = (start.elapsed_time(end) for start, end in itertools.pairwise(events))
    return 1000 * statistics.median(rounds) / calls


def time_peers() -> dict[str, tuple[float, ...]]:
    """Each case's eager and compiled times, and under "copy" that of copying as many bytes as the first case moves."""

    def time(name: str, function: Callable[..., Any], *inputs: torch.Tensor) -> float:
        return microseconds(torch.cuda, torch.cuda.CUDAGraph(), name, function, *inputs)

    times = {
        name: (time(name, case.plain, *case.inputs), time(name, torch.compile(case.plain, dynamic=False), *case.inputs))
        for name, case in cases("cuda").items()
    }
    halves = torch.empty(2, 3 * ROWS * WIDTH // 2, device="cuda").unbind()
    return {**times, "copy": (time("copy", torch.Tensor.copy_, *halves),)}


def time_ops() -> dict[str, float]:
    import ascendc_ops  # noqa: F401  (here, since the peers' process must not have the npu)

    return {
        name: microseconds(torch.npu, torch.npu.NPUGraph(), name, case.shipped, *case.inputs)
        for name, case in cases("npu").items()
    }


def main() -> None:
    peers = in_new_process(time_peers)
    own = time_ops()
    table = Table("Case", "µs", "Against eager", "Against torch.compile", title=torch.cuda.get_device_name())
    for name, time in own.items():
        table.add_row(name, f"{time:.1f}", *(f"{theirs / time:.2f}x" for theirs in peers[name]))
    Console().print(table)
    print(f"add reaches {peers['copy'][0] / own['add, float32']:.2f} of a copy's bandwidth.")


if __name__ == "__main__":
    main()
