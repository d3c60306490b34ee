"""Every shipped op on the host engine, beside a streaming copy, eager PyTorch and torch.compile on CPU tensors."""

import argparse
import functools
import itertools
import re
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from _common import keep_freed_memory
from _ops import Case, cases
from rich.console import Console
from rich.markdown import Markdown
from rich.progress import Progress

import ascendc
import ascendc_ops  # noqa: F401
from ascendc.testing._benchmark import Action, compare

SHAPES = {"large": (16384, 4096), "cached": (32, 4096)}
DTYPES = {"bfloat16": torch.bfloat16, "float32": torch.float32}
PEERS = ("a copy", "eager", "torch.compile")
HEADLINE_OPS = ("add", "rms_norm", "swiglu", "softmax", "gelu")
DOCS = Path(__file__).parents[1] / "docs"

streaming = ascendc.load(Path(__file__).with_name("streaming_copy.cpp"))


class Result(NamedTuple):
    size: str
    dtype: str
    op: str
    seconds: float
    speedups: Sequence[float]  # Over each of PEERS.


def copy_of(moved_bytes: int, size: str) -> Action:
    """The faster copy for the size: one with non-temporal stores, or torch's own through the caches."""
    device = "npu" if size == "large" else "cpu"
    target, source = torch.ones(2, moved_bytes // 2, dtype=torch.uint8, device=device)
    if size == "large":
        return functools.partial(streaming.copy[torch.get_num_threads()], target, source, source.numel())
    return functools.partial(target.copy_, source)


def measure(size: str, dtype: str, on_npu: Case, on_cpu: Case, rounds: int) -> Result:
    torch.compiler.reset()
    compiled = torch.compile(on_cpu.plain, dynamic=False, fullgraph=True)
    copy = copy_of(on_cpu.elements_moved * DTYPES[dtype].itemsize, size)
    peers: list[Action] = [copy, *(functools.partial(peer, *on_cpu.inputs) for peer in (on_cpu.plain, compiled))]
    found = compare(functools.partial(on_npu.shipped, *on_npu.inputs), peers, rounds)
    return Result(size, dtype, on_npu.op, found[0].subject_seconds, [comparison.speedup for comparison in found])


def measure_all(sizes: Sequence[str], only: Sequence[str], rounds: int) -> Iterator[Result]:
    with Progress(transient=True, auto_refresh=False) as progress:  # A thread that draws would take a core's time.
        for size, dtype in itertools.product(sizes, DTYPES):
            on_npu, on_cpu = (cases(*SHAPES[size], DTYPES[dtype], device) for device in ("npu", "cpu"))
            for op in progress.track(only or list(on_npu), description=f"{size}, {dtype}"):
                yield measure(size, dtype, on_npu[op], on_cpu[op], rounds)
            del on_npu, on_cpu
            torch.npu.empty_cache()


def table(results: Sequence[Result]) -> str:
    def cells(result: Result) -> list[str]:
        time = f"{result.seconds * 1e3:.1f} ms" if result.size == "large" else f"{result.seconds * 1e6:.0f} µs"
        return [time, *(f"{speedup:.2f}" for speedup in result.speedups)]

    sizes = dict.fromkeys(result.size for result in results)
    rows = [["Op", "Dtype", *(cell for size in sizes for cell in (size.title(), "Copy", "Eager", "Compiled"))]]
    rows.append(["---"] * len(rows[0]))
    for op, dtype in itertools.product(dict.fromkeys(result.op for result in results), DTYPES):
        own = [result for result in results if (result.op, result.dtype) == (op, dtype)]
        rows.append([f"`{op}`", dtype, *(cell for result in own for cell in cells(result))])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def summary(results: Sequence[Result]) -> str:
    large = [result for result in results if result.size == "large"]
    headline = [result for result in large if result.op in HEADLINE_OPS]
    if not headline:
        return ""
    mean = statistics.geometric_mean(result.speedups[-1] for result in headline)
    ops, lowest = (
        ", ".join(dict.fromkeys(f"`{result.op}`" for result in headline)),
        min(large, key=lambda result: result.speedups[-1]),
    )
    return (
        f"On the large shape, the geometric mean over {ops} is {mean:.2f}x\n"
        f"`torch.compile`. The lowest of any op is {lowest.speedups[-1]:.2f}x, for `{lowest.op}` in {lowest.dtype}.\n"
    )


def draw(results: Sequence[Result], path: Path) -> None:
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9})
    ops = list(dict.fromkeys(result.op for result in results))
    figure, panels = pyplot.subplots(1, len(SHAPES), figsize=(9, 4), sharey=True, layout="constrained")
    for panel, (size, (rows, width)) in zip(panels, SHAPES.items(), strict=True):
        for shift, dtype in zip((-0.2, 0.2), DTYPES, strict=True):
            speedups = [result.speedups[-1] for result in results if (result.size, result.dtype) == (size, dtype)]
            bars = panel.barh([row + shift for row in range(len(ops))], speedups, 0.4, label=dtype)
            panel.bar_label(bars, fmt="%.2f", padding=2, fontsize=7)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set(title=f"{size.title()}: {rows}x{width}", xlabel="Speed-up over torch.compile")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(ops)), ops)
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", help="only these")
    parser.add_argument("--size", choices=SHAPES, help="only this one")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--write", action="store_true", help="put the table and the chart into docs/performance.md")
    options = parser.parse_args()
    if options.write and (options.ops or options.size):
        parser.error("--write needs a whole run: leave out --size and the ops.")

    keep_freed_memory()
    results = list(measure_all([options.size] if options.size else list(SHAPES), options.ops, options.rounds))
    report = f"{table(results)}\n{summary(results)}"
    Console().print(Markdown(report))
    if options.write:
        page, section = DOCS / "performance.md", r"(?s)(?<=<!-- host_ops -->\n).*(?=<!-- /host_ops -->)"
        page.write_text(re.sub(section, report, page.read_text()))
        draw(results, DOCS / "host_ops.svg")


if __name__ == "__main__":
    main()
