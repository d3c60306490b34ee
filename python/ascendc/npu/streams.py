"""Streams and events. On the host engine a launch blocks until its work is done, so they matter only to a capture.

Dynamo traces torch's own classes instead of these, and a compiled graph then runs in program order.
"""

import ctypes
import itertools
import threading
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling

from ascendc import _runtime
from ascendc.npu._backend import DEVICE_TYPE
from ascendc.npu.devices import Device, current_device, index_of, set_device

_capture_stream_ids = itertools.cycle(range(33, 65))  # The runtime reserves these ids for captures.
_this_thread = threading.local()


class Stream(torch.Stream):
    """One of a device's pool of 32 streams."""

    def __new__(cls, device: Device = None, priority: int = 0, **identity: int) -> "Stream":
        if is_dynamo_compiling():
            return torch.Stream(device="npu")  # type: ignore[return-value]
        if identity:
            return super().__new__(cls, **identity)
        return super().__new__(cls, torch.device("npu", index_of(device)), priority=priority)

    @property
    def npu_stream(self) -> int:
        """The `aclrtStream` handle."""
        return _runtime.stream_handle(self.device_index, self.stream_id)

    @property
    def _as_parameter_(self) -> ctypes.c_void_p:
        return ctypes.c_void_p(self.npu_stream)

    def record_event(self, event: Any = None) -> Any:
        event = Event() if event is None else event
        event.record(self)
        return event

    def wait_event(self, event: torch.Event) -> None:
        event.wait(self)

    def __repr__(self) -> str:
        return f"<torch.npu.Stream device={self.device} stream_id={self.stream_id}>"


class Event(torch.Event):
    _is_timed: bool

    def __new__(cls, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False) -> "Event":
        if interprocess:
            raise NotImplementedError("npu events cannot be shared between processes. Use a multiprocessing.Event.")
        if is_dynamo_compiling():
            return torch.Event(device="npu", enable_timing=enable_timing)  # type: ignore[return-value]
        event = super().__new__(cls, "npu", enable_timing=enable_timing, blocking=blocking)
        event._is_timed = enable_timing
        return event

    @property
    def _as_parameter_(self) -> ctypes.c_void_p:
        """The `aclrtEvent` handle, which is null until the first `record`."""
        return ctypes.c_void_p(self.event_id)

    def elapsed_time(self, end_event: "Event") -> float:  # type: ignore[override]
        """In milliseconds."""
        # torch's own method refuses a subclass of Event as its argument.
        if not all(isinstance(event, Event) and event._is_timed and event.event_id for event in (self, end_event)):
            raise RuntimeError("Both events must be created as torch.npu.Event(enable_timing=True), and recorded.")
        return _runtime.elapsed_ms(self.event_id, end_event.event_id)


def current_stream(device: Device = None) -> Stream:
    if is_dynamo_compiling():
        return torch.accelerator.current_stream()  # type: ignore[return-value]
    index = index_of(device)
    return Stream(stream_id=_runtime.current_stream_id(index), device_index=index, device_type=DEVICE_TYPE)


def default_stream(device: Device = None) -> Stream:
    if is_dynamo_compiling():
        return current_stream()
    return Stream(stream_id=0, device_index=index_of(device), device_type=DEVICE_TYPE)


def _capture_stream(device: Device = None) -> Stream:
    """This thread's stream for captures. It is not in the pool, so no other thread's work is on it."""
    if not hasattr(_this_thread, "stream_id"):
        _this_thread.stream_id = next(_capture_stream_ids)
    return Stream(stream_id=_this_thread.stream_id, device_index=index_of(device), device_type=DEVICE_TYPE)


def set_stream(stream: torch.Stream | None) -> None:
    """Also makes the stream's device the current one."""
    if stream is not None:
        torch.accelerator.set_stream(stream)


class stream:
    """Makes a stream the current one for the length of a `with` block. None changes nothing."""

    def __init__(self, stream: torch.Stream | None) -> None:
        self._stream = stream
        self._previous: list[tuple[Stream, int]] = []

    def __enter__(self) -> None:
        if self._stream is not None and not is_dynamo_compiling():
            self._previous.append((current_stream(self._stream.device), current_device()))
            set_stream(self._stream)

    def __exit__(self, *exception: object) -> None:
        if self._previous and not is_dynamo_compiling():
            previous_stream, previous_device = self._previous.pop()
            set_stream(previous_stream)
            set_device(previous_device)
