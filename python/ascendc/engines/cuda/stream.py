"""Puts torch's CUDA kernels on the CUDA stream behind the current npu stream."""

import contextlib
from collections.abc import Iterator

import torch

from ascendc import _runtime


@contextlib.contextmanager
def on_current_stream() -> Iterator[None]:
    device = _runtime.current_device()
    handle = _runtime.cuda_stream(device)
    # Given the default stream's handle, which is null, ExternalStream would take another from torch's pool.
    stream = torch.cuda.ExternalStream(handle, device) if handle else torch.cuda.default_stream(device)
    with torch.cuda.device(device), torch.cuda.stream(stream):
        yield
