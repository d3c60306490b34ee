"""Runs a compiler in such a way that none of its processes outlives an interrupt."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

_POLL_SECONDS = 0.1


def run(command: Sequence[str], poll: Callable[[], None] = lambda: None, **options: Any) -> tuple[int, bytes]:
    """Returns the status, and the standard error if it is piped. `poll` is called now and then, and may raise."""
    with subprocess.Popen(command, **options) as process:
        try:
            while True:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    errors = process.communicate(timeout=_POLL_SECONDS)[1]
                    return process.returncode, errors or b""
                poll()
        except BaseException:
            if process.returncode is None:
                _kill_with_descendants(process.pid)
                process.wait()
            raise


def _kill_with_descendants(pid: int) -> None:
    """A separate process group would be simpler, but would hide the compiler from a terminal's signals."""
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)  # Keeps it from starting more children.
        for folder in Path("/proc").iterdir():
            with contextlib.suppress(OSError):
                if folder.name.isdecimal() and f"\nPPid:\t{pid}\n".encode() in (folder / "status").read_bytes():
                    _kill_with_descendants(int(folder.name))
        os.kill(pid, signal.SIGKILL)
