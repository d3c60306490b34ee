"""The SDK's exceptions, and the user's line that the runtime cites in them."""

import os
import sys
import warnings
from types import FrameType

_FRAMEWORKS = {"ascendc", "torch", "torch_npu", "contextlib"}


class BuildError(RuntimeError):
    """A source did not compile, or there is no toolchain to compile it with."""


class KernelError(RuntimeError):
    """A kernel, or its launch, did something that fails on the chip."""


class GraphError(RuntimeError):
    """A graph was captured or replayed in a way that cannot work."""


class CheckWarning(UserWarning):
    """The checker saw something that may go wrong on the chip."""


for _error in (BuildError, KernelError, GraphError, CheckWarning):
    _error.__module__ = "ascendc"


def script_site() -> bytes:
    """As "file:line", or empty on a thread that runs none of the user's code."""
    frame, _ = _users_frame()
    return b"" if frame is None else os.fsencode(f"{frame.f_code.co_filename}:{frame.f_lineno}")


def warn(message: str) -> None:
    warnings.warn(message, CheckWarning, stacklevel=_users_frame()[1])


def _users_frame() -> tuple[FrameType | None, int]:
    """The innermost one, and its stack level as the caller counts."""
    frame: FrameType | None = sys._getframe(1)
    level = 1
    while frame is not None and not _is_users(frame):
        frame, level = frame.f_back, level + 1
    return frame, level


def _is_users(frame: FrameType) -> bool:
    is_traced = frame.f_code.co_filename.startswith("<eval_with_key>")
    return not is_traced and str(frame.f_globals.get("__name__")).partition(".")[0] not in _FRAMEWORKS
