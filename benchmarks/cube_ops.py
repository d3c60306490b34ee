"""ascendc_linear and ascendc_flash_attention against PyTorch, on the device behind the npu: the CPU or the GPU."""

import argparse
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from _common import keep_freed_memory
from rich.console import Console
from rich.progress import track
from rich.table import Table
from torch.nn import functional as F

import ascendc_ops  # noqa: F401
from ascendc import engines
from ascendc.testing._benchmark import Action, Replay, compare

DEVICE = engines.current().backing_device
# A graph holds this many calls, so that a GPU does not wait for Python.
CALLS = 10 if DEVICE == "cuda" else 1


class Case(NamedTuple):
    name: str
    dtype: torch.dtype
    shapes: list[tuple[int, ...]]
    ours: Callable[..., torch.Tensor]
    theirs: Callable[..., torch.Tensor]


def linear(dtype: torch.dtype, m: int, n: int, k: int, activation: str = "none") -> Case:
    activate = getattr(F, activation, lambda y: y)
    ours = functools.partial(torch.ops.ascendc_ops.ascendc_linear, activation=activation)
    name = f"linear, {m}x{n}x{k}" + (f", {activation}" if activation != "none" else "")
    return Case(name, dtype, [(m, k), (n, k), (n,)], ours, lambda *tensors: activate(F.linear(*tensors)))


def attention(dtype: torch.dtype, heads: int, kv_heads: int, queries: int, keys: int, size: int, causal: bool) -> Case:
    ours = functools.partial(torch.ops.ascendc_ops.ascendc_flash_attention, causal=causal)
    theirs = functools.partial(F.scaled_dot_product_attention, is_causal=causal, enable_gqa=heads != kv_heads)
    name = f"attention, {heads}/{kv_heads} heads of {size}, {queries}x{keys}" + (", causal" if causal else "")
    return Case(name, dtype, [(1, heads, queries, size), *[(1, kv_heads, keys, size)] * 2], ours, theirs)


def cases() -> list[Case]:
    # PyTorch has no fast float16 product on most CPUs.
    usual, narrow, heads = (torch.half, torch.half, 32) if DEVICE == "cuda" else (torch.float, torch.bfloat16, 8)
    return [
        linear(usual, 2048, 2048, 2048),
        linear(usual, 512, 3072, 768, "gelu"),
        linear(usual, 1000, 1001, 1003, "relu"),
        linear(usual, 64, 256, 256, "silu"),
        linear(usual, 1, 4096, 4096, "silu"),
        linear(torch.bfloat16, 512, 3072, 768, "gelu"),
        linear(torch.bfloat16, 1, 4096, 4096, "silu"),
        attention(narrow, heads, heads, 1024, 1024, 64, causal=False),
        attention(narrow, heads, heads // 4, 2048, 2048, 128, causal=True),
        attention(narrow, heads, heads, 64, 64, 64, causal=True),
        attention(narrow, 32, 8, 1, 4096, 128, causal=False),
    ]


def repeated(function: Callable[..., Any], tensors: list[torch.Tensor]) -> Action:
    return lambda: [function(*tensors) for _ in range(CALLS)]


def in_cuda_graph(action: Action) -> Action:
    graph = torch.cuda.CUDAGraph()
    action()
    with torch.cuda.graph(graph):
        action()
    return graph.replay


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="TEXT", help="run the cases whose name contains this")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    keep_freed_memory()
    table = Table("Case", "Dtype", "µs", "PyTorch, µs", "Speed-up")
    for case in track([case for case in cases() if options.only in case.name], "Timing", transient=True):
        plain = [(torch.randn(shape) * shape[-1] ** -0.25).to(DEVICE, case.dtype) for shape in case.shapes]
        on_npu = [tensor.cpu().npu() for tensor in plain]
        torch.testing.assert_close(case.ours(*on_npu).cpu(), case.theirs(*plain).cpu(), rtol=0.03, atol=0.03)
        ours, theirs = Replay(repeated(case.ours, on_npu)), repeated(case.theirs, plain)
        (found,) = compare(
            ours, [in_cuda_graph(theirs) if DEVICE == "cuda" else theirs], options.rounds, torch.npu.synchronize
        )
        times = (f"{1e6 * seconds / CALLS:,.1f}" for seconds in (found.subject_seconds, found.peer_seconds))
        table.add_row(case.name, str(case.dtype).removeprefix("torch."), *times, f"{found.speedup:.2f}x")
    Console(width=120).print(table)


if __name__ == "__main__":
    main()
