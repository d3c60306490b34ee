"""Running a compiler, so that none of its processes outlives an interrupt."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

_WATCH_SECONDS = 0.1


def run(command: Sequence[str], watch: Callable[[], None] = lambda: None, **options: Any) -> tuple[int, bytes]:
    """Returns the status, and the standard error if it is piped. `watch` is called now and then, and may raise."""
    with subprocess.Popen(command, **options) as process:
        try:
            while True:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    errors = process.communicate(timeout=_WATCH_SECONDS)[1]
                    return process.returncode, errors or b""
                watch()
        except BaseException:
            if process.returncode is None:
                _kill_with_descendants(process.pid)
                process.wait()
            raise


def _kill_with_descendants(pid: int) -> None:
    """A process group of its own would be simpler, but would hide the compiler from a terminal's signals."""
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)  # So that it starts no more.
        for folder in Path("/proc").iterdir():
            with contextlib.suppress(OSError):
                if folder.name.isdecimal() and f"\nPPid:\t{pid}\n".encode() in (folder / "status").read_bytes():
                    _kill_with_descendants(int(folder.name))
        os.kill(pid, signal.SIGKILL)
