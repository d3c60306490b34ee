"""Everything in Python that differs between the engines. Other code uses `current()`, and never compares its name."""

import functools
import os
import sys
from typing import TYPE_CHECKING

from ascendc.engines import torch_npu_origin

if TYPE_CHECKING:
    from ascendc.engines.engine import Engine


@functools.cache
def current() -> "Engine":
    """Picks the engine for this process, from ASCENDC_ENGINE or from what is installed."""
    if not (name := os.environ.get("ASCENDC_ENGINE")):
        name = "ascend" if "ascendc.npu" not in sys.modules and torch_npu_origin.vendor_has_card() else "host"
    # Importing torch can bring the device up, which imports an engine's module. So torch comes first: if that module
    # were the one to import torch, it would be found half-initialised.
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
