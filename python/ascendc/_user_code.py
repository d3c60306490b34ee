"""Tells the user's code from that of the frameworks, and finds the user's line that a message should cite.

The runtime calls `script_site` and `warn` by name, from csrc/python/interpreter.h.
"""

import os
import sys
import warnings
from collections.abc import Iterator
from types import CodeType, FrameType

OUR_PACKAGES = ("ascendc", "torch_npu", "torchair", "npugraph_ex", "mindiesd")
_FRAMEWORKS = ("torch", "numpy", *OUR_PACKAGES)
_NON_USER_PACKAGES = {*_FRAMEWORKS, *sys.stdlib_module_names}


def is_user_module(name: str | None) -> bool:
    """Whether the module is outside the frameworks and the standard library. Other libraries count as the user's."""
    return str(name).partition(".")[0] not in _NON_USER_PACKAGES


def is_user_frame(frame: FrameType) -> bool:
    # Code that torch generates either belongs to no module or, if FX wrote it, has this file name.
    is_generated = "__name__" not in frame.f_globals or frame.f_code.co_filename.startswith("<eval_with_key>")
    return not is_generated and is_user_module(frame.f_globals["__name__"])


def is_user_file(path: str) -> bool:
    """Whether the file is outside the frameworks' folders. For stack traces that are text, and name no modules."""
    folders = (folder for name in _FRAMEWORKS for folder in getattr(sys.modules.get(name), "__path__", ()))
    return not any(path.startswith(folder + os.sep) for folder in folders)


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    """Yields the code, and that of each function, class and comprehension inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_codes(constant)


def script_site() -> bytes:
    """The user's current line as "file:line". It is empty on a thread that runs none of the user's code."""
    frame, _ = _find_user_frame()
    return b"" if frame is None else os.fsencode(f"{frame.f_code.co_filename}:{frame.f_lineno}")


def warn(message: str, category: type[Warning]) -> None:
    """Issues a warning that points at the user's current line."""
    warnings.warn(message, category, stacklevel=_find_user_frame()[1])


def _find_user_frame() -> tuple[FrameType | None, int]:
    """Returns the user's innermost frame, and its stack level as counted from this function's caller.

    An op's launch function and a compiled function would give the same line for every call, so the search goes on to
    the user's code that called them. It stops at check_op, whose caller says nothing about the fault.
    """
    found: tuple[FrameType | None, int] = (None, 1)
    frame: FrameType | None = sys._getframe(1)
    level, is_searching, is_in_backend = 1, True, False
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if module == "ascendc.library._declaration":
            is_searching = True
        elif module.startswith("ascendc.backends"):
            is_in_backend = True
        elif module == "torch._dynamo.eval_frame" and is_in_backend and not is_searching:
            is_searching, is_in_backend = True, False
        elif module.startswith("ascendc.testing") and found[0] is not None:
            break
        elif is_searching and is_user_frame(frame):
            found, is_searching = (frame, level), False
        frame, level = frame.f_back, level + 1
    return found
