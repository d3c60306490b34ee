"""The backend that moves the bytes on each engine, and how its work takes its place in an npu stream."""

import contextlib
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from ascendc import _engine, _runtime
from ascendc._tensors import Use
from ascendc.npu import _cuda, _host_callbacks
from ascendc.npu._stream_handle import handle_of


class Gloo:
    """Host work has finished when its launch returns, and a graph replays it as a callback."""

    blocks = True
    in_stream_order = staticmethod(contextlib.nullcontext)

    def create(self, store: dist.Store, rank: int, size: int, timeout: timedelta) -> Any:
        return dist.ProcessGroupGloo(store, rank, size, timeout)

    def backed(self, tensor: torch.Tensor) -> torch.Tensor:
        keeps_alive = not _runtime.is_capturing()  # A graph's pool must be free to reuse the memory.
        return torch.ops._ascendc.on_backing(tensor, keeps_alive)

    def launch(self, title: str, run: Callable[[], object], uses: Sequence[Use]) -> None:
        _host_callbacks.launch(handle_of(None), title, run, uses)


class Nccl:
    """CUDA's own capture takes the work, so a graph's node only describes it."""

    blocks = False
    in_stream_order = staticmethod(_cuda.on_the_npus_stream)

    def create(self, store: dist.Store, rank: int, size: int, timeout: timedelta) -> Any:
        return dist.ProcessGroupNCCL(store, rank, size, timeout)  # type: ignore[arg-type]

    def backed(self, tensor: torch.Tensor) -> torch.Tensor:
        return torch.ops._ascendc.on_backing(tensor, True)

    def launch(self, title: str, run: Callable[[], object], uses: Sequence[Use]) -> None:
        with self.in_stream_order():
            run()
        _runtime.launch_function(_runtime.current_device(), title, 0, [], uses, "")


def of_the_engine() -> Gloo | Nccl:
    return Nccl() if _engine.name() == "cuda" else Gloo()


def group_around(backend: Any) -> Any:
    """A boxed group that serves the backing device. The user's own refuses such tensors, as it does on a card."""
    group = dist.ProcessGroup(backend.rank(), backend.size())  # type: ignore[call-arg]
    kind = dist.ProcessGroup.BackendType.CUSTOM
    group._register_backend(torch.device(_engine.backing_device_type()), kind, backend)
    group._set_default_backend(kind)
    return group.boxed()
