"""The shipped ops on the cuda engine, against a copy, eager PyTorch and torch.compile on the same GPU.

Run it with ASCENDC_ENGINE=cuda. The peers run on plain CUDA tensors, in a process of their own.
"""

import itertools
import multiprocessing
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import torch
from rich.console import Console
from rich.table import Table
from torch.nn import functional as F

ROWS, WIDTH, ROUNDS = 16384, 4096, 15


class Case(NamedTuple):
    op: str
    inputs: tuple[Any, ...]
    plain: Callable[..., Any]
    calls_per_graph: int = 10


def _swiglu(x: torch.Tensor) -> torch.Tensor:
    gate, up = x.chunk(2, -1)
    return F.silu(gate) * up


def _rotary(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat([-second, first], -1) * sin


def _rms_norm(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return F.rms_norm(x, weight.shape, weight, 1e-6)


def cases(device: str) -> dict[str, Case]:
    def make(*shape: int, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
        return torch.randn(shape, device=device, dtype=dtype)

    x, y, z, row = make(ROWS, WIDTH), make(ROWS, WIDTH), make(ROWS, WIDTH), make(WIDTH)
    floats, tiny = [make(ROWS, WIDTH, dtype=torch.float32) for _ in range(2)], make(8, 2048, dtype=torch.float32)
    return {
        "add, float32": Case("add", tuple(floats), torch.add),
        "rms_norm": Case("rms_norm", (x, row), _rms_norm),
        "rms_norm, 98304x128": Case("rms_norm", (make(98304, 128), make(128)), _rms_norm),
        "swiglu": Case("swiglu", (make(ROWS, 2 * WIDTH),), _swiglu),
        "add_rms_norm": Case("add_rms_norm", (x, y, row), lambda a, b, w: (_rms_norm(total := a + b, w), total)),
        "adaln": Case("adaln", (x, row, row), lambda x, scale, shift: F.layer_norm(x, [WIDTH]) * (1 + scale) + shift),
        "softmax": Case("softmax", (x,), lambda x: x.softmax(-1)),
        "gelu": Case("gelu", (x,), lambda x: F.gelu(x, approximate="tanh")),
        "rotary_mul": Case("rotary_mul", (x, row, row), _rotary),
        "trig": Case("trig", (x, y, z), lambda x, sin, cos: (sin.copy_(x.sin()), cos.copy_(x.cos()), x.tan())[2]),
        "cache_write": Case(
            "cache_write", (x, torch.randperm(ROWS, device=device), y), lambda x, at, to: to.index_copy_(0, at, x)
        ),
        "add, 8x2048": Case("add", (tiny, tiny), torch.add, calls_per_graph=100),
    }


def microseconds(device: Any, graph: Any, function: Callable[..., Any], case: Case) -> float:
    """Per call in a replayed graph, as the median of the rounds."""
    function(*case.inputs)
    with device.graph(graph):
        for _ in range(case.calls_per_graph):
            function(*case.inputs)
    events = [device.Event(enable_timing=True) for _ in range(ROUNDS + 1)]
    for event in events:
        graph.replay()
        event.record()
    device.synchronize()
    rounds = (start.elapsed_time(end) for start, end in itertools.pairwise(events))
    return 1000 * statistics.median(rounds) / case.calls_per_graph


def time_peers() -> dict[str, tuple[float, ...]]:
    """Eager and compiled, and under "copy" a copy of as many bytes as the first case moves."""

    def time(function: Callable[..., Any], case: Case) -> float:
        return microseconds(torch.cuda, torch.cuda.CUDAGraph(), function, case)

    times = {
        name: (time(it.plain, it), time(torch.compile(it.plain, dynamic=False), it))
        for name, it in cases("cuda").items()
    }
    halves = torch.empty(2, 3 * ROWS * WIDTH // 2, device="cuda").unbind()
    return {**times, "copy": (time(torch.Tensor.copy_, Case("", halves, torch.Tensor.copy_)),)}


def time_ops() -> dict[str, float]:
    import ascendc_ops  # noqa: F401  (here, since the peers' process must not have the npu)

    def time(case: Case) -> float:
        return microseconds(torch.npu, torch.npu.NPUGraph(), getattr(torch.ops.ascendc_ops, f"ascendc_{case.op}"), case)

    return {name: time(case) for name, case in cases("npu").items()}


def main() -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        peers = pool.submit(time_peers).result()
    own = time_ops()
    table = Table("Case", "µs", "Against eager", "Against torch.compile", title=torch.cuda.get_device_name())
    for name, time in own.items():
        table.add_row(name, f"{time:.1f}", *(f"{theirs / time:.2f}x" for theirs in peers[name]))
    Console().print(table)
    print(f"add reaches {peers['copy'][0] / own['add, float32']:.2f} of a copy's bandwidth.")


if __name__ == "__main__":
    main()
