"""Time every op of a project against its reference: eager, graphed, and under torch.compile."""

import argparse
import itertools

from ascendc._progress import status_line
from ascendc.cli import _selection

_SHAPES = [(8, 256), (1024, 4096)]


def configure(parser: argparse.ArgumentParser) -> None:
    _selection.add_options(parser)
    parser.epilog = "Without --dtype, each op runs in its first. The times say nothing about speed on a card."


def main(arguments: argparse.Namespace) -> int:
    import torch
    from rich.console import Console
    from rich.table import Table

    from ascendc.testing import benchmark
    from ascendc.testing._report import dtype_name

    selection, failed = _selection.Selection(arguments), False
    for op, _ in selection:
        title = f"{op.name}, {torch.get_num_threads()} threads"
        table = Table("Input", "Mode", "Op, µs", "Reference, µs", "Speed-up", title=title)
        dtypes = op.dtypes if arguments.dtype else op.dtypes[:1]
        for dtype, shape in itertools.product(dtypes, arguments.shape or _SHAPES):
            label = f"{dtype_name(dtype)} {'x'.join(map(str, shape))}"
            try:
                with status_line() as show:
                    show(f"{op.name}: {label}")
                    results = benchmark(op.overload, shape, dtype)
            except Exception as error:
                print(f"{op.name} failed on {label}: {error}")
                failed = True
                continue
            for mode, result in results.items():
                times = (f"{seconds * 1e6:,.1f}" for seconds in (result.subject_seconds, result.peer_seconds))
                table.add_row(label, mode, *times, f"{result.speedup:.2f}x")
        Console().print(table)
    return 1 if failed or selection.problems else 0
