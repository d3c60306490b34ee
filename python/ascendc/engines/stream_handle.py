"""Converts a stream that the user passed into the runtime's handle for it."""

import torch

from ascendc import _runtime
from ascendc._tensors import describe


def handle_of(stream: torch.Stream | None) -> int:
    """None stands for the current stream."""
    if stream is None:
        return _runtime.stream_handle(_runtime.current_device(), _runtime.current_stream_id(-1))
    if not isinstance(stream, torch.Stream) or stream.device.type != "npu":
        raise TypeError(f"Expected an npu stream, such as torch.npu.current_stream(), but got {describe(stream)}.")
    return _runtime.stream_handle(stream.device_index, stream.stream_id)
