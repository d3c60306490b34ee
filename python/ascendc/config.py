"""The switches for finding a wrong result. An assignment takes effect at the next launch, with no recompile."""

import os as _os
import re as _re
import sys as _sys
import warnings as _warnings
from types import ModuleType as _ModuleType
from typing import Literal as _Literal

import torch as _torch

from ascendc._switches import is_on as _is_on

_DEFAULT_RTOL = {_torch.float32: 1.3e-6, _torch.float16: 1e-3, _torch.bfloat16: 1.6e-2, "default": 1.3e-6}
_DEFAULT_ATOL = 1e-5


def _tolerances(**given: float) -> dict[object, dict[str, float]]:
    return {dtype: {"rtol": rtol, "atol": _DEFAULT_ATOL, **given} for dtype, rtol in _DEFAULT_RTOL.items()}


dump_fx_graph: bool = False
"""Whether each of Inductor's kernels saves its arguments, and a script that repeats its launch."""

check_accuracy: bool = False
"""Whether generated kernels, declared ops and fusions are compared with plain PyTorch on every call."""

traced_fx_graph_cache: str | _os.PathLike[str] | None = None
"""The folder for dumps and accuracy failures. None means traced_fx_graph_cache in Inductor's cache."""

acc_comp_tol: dict[object, dict[str, float]] = _tolerances()
"""An rtol and an atol for each dtype, and under "default" for the others."""

force_fallback_kernel_id: list[int] | _Literal["all"] = []
"""The generated kernels to replace by their eager graphs, given by the numbers that end their names."""

_last_read: dict[str, str] = {}  # The value of each variable when it was last read.


def _read_environment() -> None:
    """Applies the environment variables. This runs at each compile, because scripts set them after importing us.

    A variable overrides a value set in Python only if the variable has changed since it was last read.
    """
    global dump_fx_graph, check_accuracy, traced_fx_graph_cache, acc_comp_tol
    if (dump := _changed("DUMP_FX_GRAPH")) is not None:
        dump_fx_graph = _is_on(dump)
    if (check := _changed("CHECK_ACCURACY")) is not None:
        check_accuracy = _is_on(check)
        dump_fx_graph = check_accuracy or _is_on(_variable("DUMP_FX_GRAPH"))
    if (root := _changed("FX_GRAPH_CACHE")) is not None:
        traced_fx_graph_cache = root or None
    if (text := _changed("CHECK_ACCURACY_RTOL_ATOL")) is not None:
        acc_comp_tol = _tolerances(**_parse_tolerances(text))


def _variable(suffix: str) -> str:
    return _os.environ.get(f"ASCENDC_{suffix}") or _os.environ.get(f"INDUCTOR_ASCEND_{suffix}", "")


def _changed(suffix: str) -> str | None:
    old, _last_read[suffix] = _last_read.get(suffix, ""), _variable(suffix)
    return None if _last_read[suffix] == old else _last_read[suffix]


def _parse_tolerances(text: str) -> dict[str, float]:
    pattern = _re.compile(r"\s*([ra]tol)\s*=\s*((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*", _re.IGNORECASE)
    matches = [pattern.fullmatch(part) for part in text.split(",") if part.strip()]
    if not all(matches):
        del _last_read["CHECK_ACCURACY_RTOL_ATOL"]  # So that the next compile raises again.
        raise ValueError(
            "ASCENDC_CHECK_ACCURACY_RTOL_ATOL (or INDUCTOR_ASCEND_CHECK_ACCURACY_RTOL_ATOL) must have the form "
            f"rtol=1e-6,atol=1e-5, but it is {text!r}."
        )
    return {match[1].lower(): float(match[2]) for match in matches if match}


class _Config(_ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        """An unknown name only warns, because scripts for a card also set options of the vendor's code generator."""
        if not name.startswith("_") and name not in vars(self):
            known = ", ".join(switch for switch in self.__annotations__ if not switch.startswith("_"))
            _warnings.warn(f"ascendc.config.{name} has no effect. The switches are {known}.", stacklevel=2)
        super().__setattr__(name, value)


_sys.modules[__name__].__class__ = _Config
_read_environment()
