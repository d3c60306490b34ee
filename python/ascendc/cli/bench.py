"""Time every op of a project against its reference: eager, graphed, and under torch.compile."""

import itertools
from pathlib import Path

import torch
from rich.console import Console
from rich.table import Table

from ascendc.cli._selection import Selection
from ascendc.testing import benchmark
from ascendc.testing._op_under_test import Shape
from ascendc.testing._report import dtype_name

_SHAPES = [(8, 256), (1024, 4096)]


def main(path: Path, op: list[str], dtype: list[str], shape: list[Shape]) -> int:
    selection = Selection(path, op, dtype)
    for tested, _ in selection:
        title = f"{tested.name}, {torch.get_num_threads()} threads"
        table = Table("Input", "Mode", "Op, µs", "Reference, µs", "Speed-up", title=title)
        for element_type, sizes in itertools.product(tested.dtypes if dtype else tested.dtypes[:1], shape or _SHAPES):
            label = f"{dtype_name(element_type)} {'x'.join(map(str, sizes))}"
            try:
                with Console(stderr=True, markup=False).status(f"{tested.name}: {label}"):
                    results = benchmark(tested.overload, sizes, element_type)
            except Exception as error:
                selection.report(f"{tested.name} failed on {label}: {error}")
                continue
            for mode, result in results.items():
                times = (f"{seconds * 1e6:,.1f}" for seconds in (result.subject_seconds, result.peer_seconds))
                table.add_row(label, mode, *times, f"{result.speedup:.2f}x")
        Console().print(table)
    return 1 if selection.problems else 0
