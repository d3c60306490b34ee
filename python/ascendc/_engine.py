"""Which engine serves this process."""

import functools
import importlib
import importlib.util
import os
import sys

ENGINES = ("host", "cuda", "ascend")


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


def _has_a_card() -> bool:
    if "ascendc.npu" in sys.modules or importlib.util.find_spec("torch_npu") is None:
        return False
    try:
        npu = importlib.import_module("torch_npu").npu
    except (ImportError, OSError, AttributeError):  # It is installed, but its toolkit is not.
        return False
    return npu is not sys.modules.get("ascendc.npu") and npu.is_available()
