"""Tells the user about slow work, such as a build, on standard error."""

import contextlib
import itertools
import sys
from collections.abc import Callable, Iterator

_LINES_IN_A_LOG = 10


@contextlib.contextmanager
def progress(announcement: str | None, steps: int | None = None) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each step. A terminal gets a live display, and a log a few lines.

    With no announcement it shows nothing.
    """
    if announcement is None:
        yield lambda: None
    elif not sys.stderr.isatty():
        print(f"ascendc: {announcement}", file=sys.stderr, flush=True)
        finished = itertools.count(1)

        def advance() -> None:
            if steps and steps > _LINES_IN_A_LOG and (done := next(finished)) % (steps // _LINES_IN_A_LOG + 1) == 0:
                print(f"ascendc: {done} of {steps}", file=sys.stderr, flush=True)

        yield advance
    else:
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

        label, count = TextColumn("ascendc: {task.description}", markup=False), [MofNCompleteColumn()] if steps else []
        columns = SpinnerColumn(), label, *count, TimeElapsedColumn()
        with Progress(*columns, console=Console(stderr=True), redirect_stdout=False, transient=True) as display:
            task = display.add_task(announcement, total=steps)
            yield lambda: display.advance(task)
