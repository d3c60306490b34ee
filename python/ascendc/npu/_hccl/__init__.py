"""torch.distributed's "hccl" backend: gloo or NCCL, on tensors of the backing device that share the npu's memory."""

import functools
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from ascendc import engines
from ascendc.npu._hccl import background, coalescing, collectives


def _create_backend(store: dist.Store, rank: int, size: int, timeout: timedelta) -> Any:
    _install_kernels()
    return engines.current().collective_backend().create(store, rank, size, timeout)


@functools.cache
def _install_kernels() -> torch.library.Library:
    """Runs once. The cache also keeps the library, and so its kernels, alive."""
    coalescing.register()
    if not engines.current().is_asynchronous:
        background.register()
    return collectives.register()


coalescing.patch_manager()
dist.Backend.register_backend("hccl", _create_backend, devices=["npu"])
dist.is_hccl_available = lambda: True  # type: ignore[attr-defined]
