"""Which engine serves this process."""

import functools
import importlib
import importlib.util
import os
import subprocess
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path

ENGINES = ("host", "cuda", "ascend")

_ASK_FOR_A_CARD = "import torch_npu; raise SystemExit(not torch_npu.npu.is_available())"


def requested() -> str | None:
    chosen = os.environ.get("ASCENDC_ENGINE") or None
    if chosen is not None and chosen not in ENGINES:
        raise RuntimeError(f"ASCENDC_ENGINE={chosen} is not an engine. Unset it, or use one of: {', '.join(ENGINES)}.")
    return chosen


@functools.cache
def name() -> str:
    return requested() or ("ascend" if _has_a_card() else "host")


def backing_device_type() -> str:
    """The device whose memory npu tensors live in."""
    return "cuda" if name() == "cuda" else "cpu"


def bring_up() -> None:
    """Makes `torch.npu` exist. On the ascend engine it is torch_npu's, and the SDK registers nothing."""
    if name() == "ascend" and importlib.util.find_spec("torch_npu") is None:
        raise RuntimeError(
            "ASCENDC_ENGINE=ascend needs torch_npu and the vendor's toolkit. Install them, or use `ascendc run` to "
            "stand in for them."
        )
    importlib.import_module("torch_npu" if name() == "ascend" else "ascendc.npu")


def require_a_gpu() -> None:
    import torch

    if not torch.cuda.is_available():
        lack = "no GPU" if torch.version.cuda else f"no CUDA in this build ({torch.__version__})"
        raise RuntimeError(
            f"ASCENDC_ENGINE=cuda needs an NVIDIA GPU and a CUDA build of torch, but torch finds {lack}. Unset it to "
            "use the host engine."
        )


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
