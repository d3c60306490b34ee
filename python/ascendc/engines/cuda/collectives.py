"""Carries out collectives through NCCL."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from ascendc import _runtime
from ascendc._tensors import Use
from ascendc.engines.cuda import graph


class Nccl:
    """CUDA's capture records NCCL's kernels, so the node in the runtime's graph only describes the work."""

    def create(self, store: "dist.Store", rank: int, size: int, timeout: timedelta) -> Any:
        return dist.ProcessGroupNCCL(store, rank, size, timeout)  # type: ignore[arg-type]

    def backed(self, tensor: torch.Tensor) -> torch.Tensor:
        return torch.ops._ascendc.on_backing(tensor, True)

    def launch(self, title: str, run: Callable[[], object], uses: Sequence[Use]) -> None:
        with graph.on_current_stream():
            run()
        _runtime.launch_function(_runtime.current_device(), title, 0, [], uses, "")
