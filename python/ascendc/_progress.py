"""Tells the user about slow work, such as a build, on standard error."""

import contextlib
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def progress(announcement: str | None) -> Iterator[None]:
    """Shows a spinner on a terminal, and otherwise prints one line. With no announcement it shows nothing."""
    if announcement is None:
        yield
    elif not sys.stderr.isatty():
        print(f"ascendc: {announcement}", file=sys.stderr, flush=True)
        yield
    else:
        from rich.console import Console
        from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

        columns = SpinnerColumn(), TextColumn("ascendc: {task.description}", markup=False), TimeElapsedColumn()
        with Progress(*columns, console=Console(stderr=True), redirect_stdout=False, transient=True) as display:
            display.add_task(announcement, total=None)
            yield
