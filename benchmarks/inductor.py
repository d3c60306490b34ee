"""torch.compile on the npu, against the same code compiled for the device that backs it."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from _common import keep_freed_memory
from rich.console import Console
from rich.table import Table
from torch.nn import functional as F

import ascendc.npu  # noqa: F401
from ascendc import engines
from ascendc.testing._benchmark import Action, compare

ROUNDS = 25


def compiled(function: Callable[..., object], *inputs: torch.Tensor) -> Callable[[], Any]:
    return functools.partial(torch.compile(function, dynamic=False, fullgraph=True), *inputs)


def tiny_kernel(device: str) -> Action:
    return compiled(lambda x: x.sin() * x + 1, torch.randn(8, device=device))


def large_kernel(device: str) -> Action:
    x, weight = (torch.randn(shape, device=device).bfloat16() for shape in ((4096, 4096), (4096,)))
    return compiled(lambda x, weight: F.silu(F.rms_norm(x, weight.shape, weight)), x, weight)


def small_mlp(device: str) -> Action:
    layers = [layer for _ in range(4) for layer in (torch.nn.Linear(64, 64), torch.nn.LayerNorm(64), torch.nn.GELU())]
    return compiled(torch.nn.Sequential(*layers).to(device).requires_grad_(False), torch.randn(8, 64, device=device))


def _block(device: str) -> tuple[torch.nn.Module, torch.Tensor]:
    block = torch.nn.TransformerEncoderLayer(256, 4, 1024, 0.0, "gelu", batch_first=True, device=device)
    return block, torch.randn(8, 128, 256, device=device)


def block_forward(device: str) -> Action:
    block, x = _block(device)
    return compiled(block.requires_grad_(False), x)


def block_training(device: str) -> Action:
    block, x = _block(device)
    loss = compiled(lambda x: block(x).square().mean(), x)
    return lambda: torch.autograd.grad(loss(), list(block.parameters()))


CASES = {
    "One kernel on 8 floats": tiny_kernel,
    "RMSNorm and SiLU, bfloat16, 4096x4096": large_kernel,
    "Four layers of width 64, on 8 rows": small_mlp,
    "A transformer block, 8x128x256": block_forward,
    "The same, forward and backward": block_training,
}


def main() -> None:
    keep_freed_memory()
    backing = engines.current().backing_device
    console, table = Console(), Table("Case", "µs on npu", f"µs on {backing}", "Ratio of times")
    for name, prepare in CASES.items():
        if prepare is block_training and backing == "cuda":  # Beside the npu, CUDA tensors have no backward.
            continue
        with console.status(name):
            (result,) = compare(prepare("npu"), [prepare(backing)], ROUNDS, torch.npu.synchronize)
        times = (f"{seconds * 1e6:,.1f}" for seconds in (result.subject_seconds, result.peer_seconds))
        table.add_row(name, *times, f"{1 / result.speedup:.2f}")
    console.print(table)


if __name__ == "__main__":
    main()
