"""The host engine against its peers: kernels, eager dispatch and replay. Run as `python benchmarks/host_engine.py`."""

import argparse
import functools
from collections.abc import Callable

import torch
from rich.console import Console
from rich.table import Table

import ascendc_ops  # noqa: F401
from ascendc.testing._timing import Replay, compare

Pair = tuple[Callable[[], object], Callable[[], object]]  # The subject, then its peer.

ops = torch.ops.ascendc_ops


def rms_norm() -> Pair:
    x, weight = torch.randn(16384, 4096).bfloat16().npu(), torch.randn(4096).bfloat16().npu()
    return lambda: ops.ascendc_rms_norm(x, weight), lambda: torch.nn.functional.rms_norm(x, [4096], weight, 1e-6)


def add() -> Pair:
    # The peer is on the npu too, so that both write into cached memory.
    a, b = torch.rand(64 << 20, device="npu"), torch.rand(64 << 20, device="npu")
    return lambda: ops.ascendc_add(a, b), lambda: torch.add(a, b)


def _chain_of_100(function: Callable[..., torch.Tensor], x: torch.Tensor) -> torch.Tensor:
    y = x
    for _ in range(100):
        y = function(y, x)
    return y


def tiny_aten_op() -> Pair:
    on_npu, on_cpu = torch.ones(8, device="npu"), torch.ones(8)
    return lambda: _chain_of_100(torch.add, on_npu), lambda: _chain_of_100(torch.add, on_cpu)


def tiny_custom_ops() -> Pair:
    eager = functools.partial(_chain_of_100, ops.ascendc_add, torch.ones(8, device="npu"))
    return Replay(eager), eager


def _training_step(device: str) -> Callable[[], None]:
    layers = torch.nn.Linear(16, 32), torch.nn.LayerNorm(32), torch.nn.ReLU(), torch.nn.Linear(32, 4)
    model = torch.nn.Sequential(*layers).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    x, target = torch.randn(8, 16, device=device), torch.randn(8, 4, device=device)

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(x), target).backward()
        optimizer.step()

    return step


def training_step() -> Pair:
    return Replay(_training_step("npu")), _training_step("cpu")


CASES: list[tuple[str, str, Callable[[], Pair]]] = [
    ("ascendc_rms_norm, bf16 16384x4096", "F.rms_norm on npu", rms_norm),
    ("ascendc_add, 64M floats", "torch.add on npu", add),
    ("100 torch.add of 8 floats on npu", "the same on CPU", tiny_aten_op),
    ("replay of 100 tiny ascendc_add", "eager on npu", tiny_custom_ops),
    ("replay of an MLP training step", "eager on CPU", training_step),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds

    console = Console()
    table = Table("Subject", "µs", "Peer", "µs", "Speed-up", title=f"{torch.get_num_threads()} threads")
    for subject, peer, prepare in CASES:
        with console.status(subject):
            result = compare(*prepare(), rounds)
        ours, theirs = (f"{seconds * 1e6:,.0f}" for seconds in (result.subject_seconds, result.peer_seconds))
        table.add_row(subject, ours, peer, theirs, f"{result.speedup:.2f}x")
    console.print(table)


if __name__ == "__main__":
    main()
