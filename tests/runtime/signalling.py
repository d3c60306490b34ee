"""A signal that arrives in the middle of a kernel."""

import contextlib
import signal


@contextlib.contextmanager
def signalled(handler):
    """The timer counts processor time, so the signal arrives while the kernel is running."""
    previous = signal.signal(signal.SIGVTALRM, handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
