"""The torch.distributed backend that moves the data of an "hccl" collective."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, Protocol

import torch
import torch.distributed as dist

from ascendc import _runtime
from ascendc._tensors import Use
from ascendc.engines import host_callbacks
from ascendc.engines.stream_handle import handle_of


class CollectiveBackend(Protocol):
    def create(self, store: "dist.Store", rank: int, size: int, timeout: timedelta) -> Any:
        """Returns torch's backend for one process group."""

    def backed(self, tensor: torch.Tensor) -> torch.Tensor:
        """Returns a tensor of the backing device that shares the npu tensor's memory."""

    def launch(self, title: str, run: Callable[[], object], uses: Sequence[Use]) -> None:
        """Calls `run` in the order of the current stream, or records it if the stream is capturing."""


class Gloo:
    """Host work has finished when its launch returns, and a graph replays it as a callback."""

    def create(self, store: "dist.Store", rank: int, size: int, timeout: timedelta) -> Any:
        return dist.ProcessGroupGloo(store, rank, size, timeout)

    def backed(self, tensor: torch.Tensor) -> torch.Tensor:
        keeps_alive = not _runtime.is_capturing()  # A graph's pool must be free to reuse the memory.
        return torch.ops._ascendc.on_backing(tensor, keeps_alive)

    def launch(self, title: str, run: Callable[[], object], uses: Sequence[Use]) -> None:
        host_callbacks.launch(handle_of(None), title, run, uses)
