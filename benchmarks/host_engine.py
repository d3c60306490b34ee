"""What the host engine costs where the work is tiny: an eager call, a node of a graph, and the import."""

import functools
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import torch
from rich.console import Console
from rich.table import Table

import ascendc_ops  # noqa: F401
from ascendc.testing._benchmark import Action, Replay, compare

ROUNDS, IMPORTS, CHAIN = 25, 9, 1000
GRAPH_SIZES = (1_000, 10_000, 100_000)

add = torch.ops.ascendc_ops.ascendc_add


@torch.library.custom_op("benchmark::add", mutates_args=())
def wrapped_add(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return torch.add(a, b)


def chain(function: Callable[..., torch.Tensor], device: str, length: int = CHAIN) -> Action:
    x = torch.ones(8, device=device)

    def run() -> None:
        y = x
        for _ in range(length):
            y = function(y, x)

    return run


def training_step(device: str) -> Action:
    layers = torch.nn.Linear(16, 32), torch.nn.LayerNorm(32), torch.nn.ReLU(), torch.nn.Linear(32, 4)
    model = torch.nn.Sequential(*layers).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    x, target = torch.randn(8, 16, device=device), torch.randn(8, 4, device=device)

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(x), target).backward()
        optimizer.step()

    return step


def calls() -> Table:
    eager, on_cpu, wrapped = chain(add, "npu"), chain(torch.add, "cpu"), torch.ops.benchmark.add
    cases: list[tuple[str, Action, str, Action, int]] = [
        ("ascendc_add, eager", eager, "torch.add in a custom_op, CPU", chain(wrapped, "cpu"), CHAIN),
        ("ascendc_add, eager", eager, "torch.add in a custom_op, npu", chain(wrapped, "npu"), CHAIN),
        ("ascendc_add, replayed", Replay(eager), "torch.add, CPU", on_cpu, CHAIN),
        ("torch.add, npu", chain(torch.add, "npu"), "torch.add, CPU", on_cpu, CHAIN),
        ("MLP training step, replayed", Replay(training_step("npu")), "Eager, CPU", training_step("cpu"), 1),
    ]
    table = Table("Case", "µs", "Peer", "µs", "Speed-up", title="One call")
    for name, action, peer_name, peer, count in cases:
        (result,) = compare(action, [peer], ROUNDS)
        ours, theirs = (f"{seconds * 1e6 / count:,.2f}" for seconds in (result.subject_seconds, result.peer_seconds))
        table.add_row(name, ours, peer_name, theirs, f"{result.speedup:.2f}x")
    return table


def graph_sizes() -> Table:
    def capture(size: int) -> tuple[Action, float]:
        run, graph, start = chain(add, "npu", size), torch.npu.NPUGraph(), time.perf_counter()
        with torch.npu.stream(torch.npu.Stream()):
            graph.capture_begin()
            run()
            graph.capture_end()
        return functools.partial(lambda _kept: graph.replay(), run), time.perf_counter() - start

    table = Table("Nodes", "Capture, µs", "Replay, µs", "Against the smallest's", title="One node")
    smallest, _ = capture(GRAPH_SIZES[0])
    for size in GRAPH_SIZES:
        replay, seconds = capture(size)
        (result,) = compare(replay, [smallest], ROUNDS)
        relative = GRAPH_SIZES[0] / size / result.speedup
        per_node = (f"{1e6 * total / size:.2f}" for total in (seconds, result.subject_seconds))
        table.add_row(f"{size:,}", *per_node, f"{relative:.2f}")
    return table


def import_time() -> str:
    script = (
        "from time import perf_counter as now; start = now(); import torch; between = now(); import ascendc_ops; "
        "print(between - start, now() - between)"
    )
    runs = [map(float, subprocess.check_output([sys.executable, "-c", script]).split()) for _ in range(IMPORTS)]
    torch_seconds, own_seconds = map(statistics.median, zip(*runs, strict=True))
    return f"`import ascendc_ops` adds {own_seconds:.2f} s to the {torch_seconds:.2f} s of `import torch`."


def main() -> None:
    console = Console()
    for measure in (calls, graph_sizes, import_time):
        with console.status(measure.__name__.replace("_", " "), refresh_per_second=1):
            report = measure()
        console.print(report)


if __name__ == "__main__":
    main()
