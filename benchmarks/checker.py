"""What the checker costs: on against off, at two sizes, and off against a build that has no hooks at all."""

import resource
import statistics
from collections.abc import Callable
from pathlib import Path

import torch
from _common import in_new_process, seconds
from rich.console import Console
from rich.table import Table

import ascendc
import ascendc_ops  # noqa: F401

ROUNDS = 7
ROWS, WIDTH = 512, 4096
ADD = Path(__file__).parents[1] / "ops" / "add" / "kernel.asc"
Action = Callable[[], object]


def cases(rows: int) -> dict[str, Action]:
    ops = torch.ops.ascendc_ops
    x = torch.empty(rows, WIDTH, dtype=torch.bfloat16, device="npu").normal_()
    short, row, cache = x.view(-1, 128), x[0], torch.empty_like(x)
    floats, slots = x.view(torch.float32), torch.randperm(rows).npu()
    return {
        "add, float32": lambda: ops.ascendc_add(floats, floats),
        "rms_norm": lambda: ops.ascendc_rms_norm(x, row),
        "rms_norm, rows of 128": lambda: ops.ascendc_rms_norm(short, short[0]),
        "add_rms_norm": lambda: ops.ascendc_add_rms_norm(x, x, row),
        "softmax": lambda: ops.ascendc_softmax(x),
        "swiglu": lambda: ops.ascendc_swiglu(x),
        "gelu": lambda: ops.ascendc_gelu(x),
        "rotary_mul, interleave": lambda: ops.ascendc_rotary_mul(short, short[0], short[1], "interleave"),
        "cache_write": lambda: ops.ascendc_cache_write(x, slots, cache),
    }


def median_ratio(action: Action, peer: Action) -> float:
    action(), peer()
    return statistics.median(seconds(action) / seconds(peer) for _ in range(ROUNDS))


def extra_kilobytes(rows: int) -> int:
    """How much higher the process's peak memory goes with the checker. Run in a process of its own."""
    for action in cases(1).values():
        ascendc.check()(action)()
    actions = cases(rows).values()
    for action in actions:
        action()
    unchecked = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    torch.npu.empty_cache()  # Checked tensors have a gap after them, so they may not fit the blocks that are cached.
    for action in actions:
        ascendc.check()(action)()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - unchecked


def cost_of_idle_hooks() -> float:
    """Host code that launches with <<<>>> is built once, with hooks. A kernel that Python loads has none."""
    x, platform = torch.ones(ROWS * WIDTH // 16, device="npu"), ascendc.platform()

    def replay_of(defines: dict[str, int]) -> Action:
        add, graph = ascendc.load(ADD, defines=defines).add.of(torch.float32), torch.npu.NPUGraph()
        with torch.npu.graph(graph):
            for _ in range(200):
                add[platform.blocks](x, x, x, x.numel(), platform.tile_bytes)
        return graph.replay

    return median_ratio(replay_of({"ASCENDC_INSTRUMENTED": 1}), replay_of({}))


def main() -> None:
    console, checked = Console(), ascendc.check()
    table = Table("Op", "Checked / unchecked", "At ten times the size", "Time for ten times the size")
    with console.status("Timing") as status:
        for (name, small), large in zip(cases(ROWS).items(), cases(10 * ROWS).values(), strict=True):
            status.update(name)
            pairs = (checked(small), small), (checked(large), large), (checked(large), checked(small))
            table.add_row(name, *(f"{median_ratio(*pair):.1f}x" for pair in pairs))
        status.update("Memory")
        memory = [f"{in_new_process(extra_kilobytes, rows)} KB at {rows} rows" for rows in (10 * ROWS, 100 * ROWS)]
        idle = cost_of_idle_hooks()
    console.print(table)
    console.print(f"Peak memory that the checker adds: {', '.join(memory)}")
    console.print(f"Checker off, a kernel with idle hooks against one with none: {idle:.2f}x")


if __name__ == "__main__":
    main()
