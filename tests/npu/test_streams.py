"""Streams and events outside a capture."""

import ctypes
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

pytestmark = pytest.mark.torch_internals


def test_the_current_stream_is_per_thread_and_restored():
    default, side = torch.npu.default_stream(), torch.npu.Stream()
    with torch.npu.stream(side), ThreadPoolExecutor(1) as pool:
        assert torch.npu.current_stream() == side != default
        assert pool.submit(torch.npu.current_stream).result() == default
        with torch.npu.stream(None):
            assert torch.npu.current_stream() == side
    assert torch.npu.current_stream() == default


def test_streams_come_from_a_pool_of_32():
    streams = {torch.npu.Stream() for _ in range(100)}
    assert len(streams) == len({stream.npu_stream for stream in streams}) == 32
    assert torch.npu.default_stream() not in streams


def test_work_handed_between_streams():
    side, x = torch.npu.Stream(), torch.ones(3, device="npu")
    side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side):
        y = x * 2
    event = side.record_event()
    torch.npu.current_stream().wait_event(event)
    y.record_stream(torch.npu.current_stream())
    event.synchronize()
    side.synchronize()
    assert isinstance(event, torch.npu.Event)
    assert (event.query(), side.query(), y.tolist()) == (True, True, [2, 2, 2])


def test_events_measure_milliseconds():
    start, end = torch.npu.Event(enable_timing=True), torch.npu.Event(enable_timing=True)
    before = time.monotonic()
    start.record()
    time.sleep(0.01)
    end.record()
    assert 10 <= start.elapsed_time(end) <= 1000 * (time.monotonic() - before)


def test_elapsed_time_needs_recorded_events():
    with pytest.raises(RuntimeError, match="recorded"):
        torch.npu.Event(enable_timing=True).elapsed_time(torch.npu.Event(enable_timing=True))


def test_ctypes_takes_a_stream_or_an_event_for_its_handle():
    stream = torch.npu.Stream()
    event = stream.record_event()
    assert [ctypes.cast(each, ctypes.c_void_p).value for each in (stream, event)] == [stream.npu_stream, event.event_id]
