"""Supplies torch_npu, torchair, npugraph_ex and mindiesd, which `enable` or `ascendc run` puts on the import path."""

import sys

from ascendc._paths import COMPAT_MODULES
from ascendc.engines import torch_npu_origin

__all__ = ["enable"]


def enable() -> None:
    """Makes `import torch_npu` find ours, in this process."""
    loaded = sys.modules.get("torch_npu")
    if loaded is not None and not torch_npu_origin.is_from_sdk(loaded.__spec__):
        raise RuntimeError(
            f"Another torch_npu is already imported: {loaded}. Call ascendc.compat.enable() before importing it or "
            "torch, which loads it."
        )
    if str(COMPAT_MODULES) not in sys.path:
        sys.path.insert(0, str(COMPAT_MODULES))
    # Import torch here. An installed torch_npu's entry point will load ours, which fails inside an import of the SDK.
    import torch  # noqa: F401
