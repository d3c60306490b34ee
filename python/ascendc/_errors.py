"""The SDK's exceptions, and the user's line that the runtime cites in them."""

import os
import sys
import warnings
from types import FrameType

FRAMEWORKS = {"ascendc", "torch", "torch_npu", *sys.stdlib_module_names}


class BuildError(RuntimeError):
    """A source did not compile, or there is no toolchain to compile it with."""


class KernelError(RuntimeError):
    """A kernel, or its launch, did something that fails on the chip."""


class GraphError(RuntimeError):
    """A graph was captured or replayed in a way that cannot work."""


class CheckWarning(UserWarning):
    """The checker saw something that may go wrong on the chip."""


class AccuracyWarning(UserWarning):
    """A generated kernel, a declared op or a fusion gave other values than plain PyTorch."""


for _error in (BuildError, KernelError, GraphError, CheckWarning, AccuracyWarning):
    _error.__module__ = "ascendc"


def script_site() -> bytes:
    """As "file:line", or empty on a thread that runs none of the user's code."""
    frame, _ = _users_frame()
    return b"" if frame is None else os.fsencode(f"{frame.f_code.co_filename}:{frame.f_lineno}")


def warn(message: str, category: type[Warning] = CheckWarning) -> None:
    warnings.warn(message, category, stacklevel=_users_frame()[1])


def _users_frame() -> tuple[FrameType | None, int]:
    """The innermost one, and its stack level as the caller counts.

    An op's launch function and a compiled function have the same line for every call, so their caller is preferred,
    unless that is check_op.
    """
    found: tuple[FrameType | None, int] = (None, 1)
    frame: FrameType | None = sys._getframe(1)
    level, is_wanted, is_in_backend = 1, True, False
    while frame is not None:
        # Code that torch generates belongs to no module.
        module = str(frame.f_globals.get("__name__", "torch"))
        if module == "ascendc.library._declaration":
            is_wanted = True
        elif module.startswith("ascendc.backends"):
            is_in_backend = True
        elif module == "torch._dynamo.eval_frame" and is_in_backend and not is_wanted:
            is_wanted, is_in_backend = True, False
        elif module.startswith("ascendc.testing") and found[0] is not None:
            break
        elif is_wanted and module.partition(".")[0] not in FRAMEWORKS and not _is_traced(frame):
            found, is_wanted = (frame, level), False
        frame, level = frame.f_back, level + 1
    return found


def _is_traced(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith("<eval_with_key>")
