"""Picks the engine for this process, from ASCENDC_ENGINE or from what is installed."""

import functools
import importlib.util
import os
import subprocess
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ascendc.engines.engine import Engine

_ASK_FOR_A_CARD = "import torch_npu; raise SystemExit(not torch_npu.npu.is_available())"


@functools.cache
def current() -> "Engine":
    name = os.environ.get("ASCENDC_ENGINE") or ("ascend" if _has_a_card() else "host")
    # Importing torch can bring the device up, which needs the engines' modules to be complete.
    import torch  # noqa: F401

    if name == "host":
        from ascendc.engines.host import HostEngine

        return HostEngine()
    if name == "cuda":
        from ascendc.engines.cuda.engine import CudaEngine

        return CudaEngine()
    if name == "ascend":
        from ascendc.engines.ascend import AscendEngine

        return AscendEngine()
    raise RuntimeError(f"ASCENDC_ENGINE={name} is not an engine. Unset it, or use one of: host, cuda, ascend.")


def is_ours(torch_npu: ModuleSpec | None) -> bool:
    """Whether that is the `torch_npu` among the SDK's compat modules, or a copy of them."""
    origin = torch_npu and torch_npu.origin
    return bool(origin) and Path(str(origin)).parent.with_name("_ascendc_autoload.py").is_file()


def check_no_other_torch_npu() -> None:
    loaded = sys.modules.get("torch_npu")
    if loaded is not None and not is_ours(loaded.__spec__):
        raise RuntimeError(
            "The real torch_npu is loaded, and torch has room for only one npu device. To use ours, put `ascendc run` "
            "in front of the command. Or set TORCH_DEVICE_BACKEND_AUTOLOAD=0, and import ascendc_ops before any "
            "torch_npu."
        )


def _has_a_card() -> bool:
    if "ascendc.npu" in sys.modules:
        return False
    if (loaded := sys.modules.get("torch_npu")) is not None:
        return not is_ours(loaded.__spec__) and hasattr(loaded, "npu") and loaded.npu.is_available()
    installed = importlib.util.find_spec("torch_npu")
    if installed is None or is_ours(installed):
        return False
    # In another process, since importing it takes torch's one place for a device even where there is no card.
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", _ASK_FOR_A_CARD]
    return subprocess.run(command, env=environment, capture_output=True, check=False).returncode == 0
