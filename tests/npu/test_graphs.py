"""Capture and replay with `NPUGraph`, and what a capture refuses."""

import gc
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import ascendc
import ascendc_ops  # noqa: F401
from ascendc._errors import CaptureRefusedError
from support import ENGINE, capture

pytestmark = pytest.mark.torch_internals

add = torch.ops.ascendc_ops.ascendc_add


@pytest.fixture
def x():
    return torch.ones(4, device="npu")


def assert_the_device_works():
    assert not torch.npu.is_current_stream_capturing()
    assert torch.npu.current_stream() == torch.npu.default_stream()
    x = torch.ones(1, device="npu")
    graph, y = capture(lambda: x + 1)
    graph.replay()
    assert y.item() == 2


def test_capture_records_and_executes_nothing(x):
    graph, y = capture(lambda: add(x.mul_(2), x))
    assert x.tolist() == [1] * 4
    assert ENGINE == "cuda" or y.isnan().all()
    for expected in (2, 4):
        graph.replay()
        assert (x.tolist(), y.tolist()) == ([expected] * 4, [2 * expected] * 4)


@pytest.mark.only_on("host")
def test_replay_runs_no_python(x):
    graph, _ = capture(lambda: torch.nn.functional.dropout(add(x, x)).softmax(0))
    calls = []
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_name))
    graph.replay()
    sys.setprofile(None)
    assert calls == ["replay"]


@pytest.mark.only_on("host")  # On a GPU, reading the flag waits for the kernel.
def test_replay_does_not_hold_the_gil(load_source):
    kernels = load_source("""
        #include "kernel_operator.h"
        extern "C" __global__ __aicore__ void handshake(volatile __gm__ int32_t* flags) {
          flags[0] = 1;
          for (int64_t spins_left = 1LL << 35; flags[1] == 0 && spins_left > 0;) --spins_left;
          flags[2] = flags[1];
        }
    """)
    flags = torch.zeros(3, dtype=torch.int32, device="npu")
    graph, _ = capture(lambda: kernels.handshake[1](flags))
    replaying = threading.Thread(target=graph.replay)
    replaying.start()
    while flags[0].item() == 0:
        pass
    flags[1] = 7
    replaying.join()
    assert flags.tolist() == [1, 7, 7]


def test_reset_allows_another_capture(x):
    graph, _ = capture(lambda: x.add_(1))
    with pytest.raises(ascendc.GraphError, match=r"This NPUGraph instance already owns a captured graph\."):
        torch.npu.graph(graph).__enter__()
    graph.reset()
    with torch.npu.graph(npu_graph=graph):
        x.add_(10)
    graph.replay()
    assert x.tolist() == [11] * 4


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda g: g.capture_begin(), "NPU graphs must be captured on a non-default stream."),
        (lambda g: g.replay(), "Called NPUGraph::replay without a preceding successful capture."),
        (lambda g: g.pool(), r"Called NPUGraph::pool\(\) without a preceding successful capture."),
        (lambda g: g.capture_end(), "without a preceding capture_begin"),
        (lambda g: g.capture_begin(capture_error_mode="lax"), "Unknown capture error mode."),
        (lambda g: capture(lambda: capture(list)), "cannot be nested"),
        (lambda g: capture(capture(list)[0].replay), "during NPU graph capture$"),
    ],
)
def test_misuse(misuse, message):
    with pytest.raises(ascendc.GraphError, match=message):
        misuse(torch.npu.NPUGraph())
    assert_the_device_works()


def test_ending_on_another_stream(x):
    graph = torch.npu.NPUGraph()
    with torch.npu.stream(torch.npu.Stream()):
        graph.capture_begin()
        x.add_(1)
        with torch.npu.stream(torch.npu.Stream()), pytest.raises(RuntimeError, match="must end on the same stream it"):
            graph.capture_end()
        graph.capture_end()
    graph.replay()
    assert x.tolist() == [2] * 4


SYNC, COPY = r"stream is captured.*107027", r"the current capture mode does not support this operation.*107030"


@pytest.mark.parametrize(
    ("wait", "message"),
    [
        (lambda x: x[0].item(), SYNC),
        (lambda x: bool(x.any()), SYNC),
        (lambda x: x.nonzero(), SYNC),
        (lambda x: x[x > 0], f"boolean mask.*{SYNC}"),
        (lambda x: torch.npu.synchronize(), SYNC),
        (lambda x: torch.npu.current_stream().synchronize(), SYNC),
        (lambda x: torch.npu.current_stream().record_event().synchronize(), SYNC),
        (lambda x: x.cpu(), COPY),
        (lambda x: x.copy_(torch.ones(4), non_blocking=True), COPY),
        (lambda x: x[torch.tensor([0])], COPY),
    ],
)
def test_a_host_wait_raises_and_the_capture_goes_on(x, wait, message):
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        with pytest.raises(CaptureRefusedError, match=message):
            wait(x)
        y = x + 1
    graph.replay()
    assert y.tolist() == [2] * 4
    assert_the_device_works()


def test_an_exception_drops_the_half_made_graph(x):
    graph = torch.npu.NPUGraph()
    with pytest.raises(RuntimeError, match=SYNC), torch.npu.graph(graph):
        x.add_(1).sum().item()
    with pytest.raises(ascendc.GraphError, match="without a preceding successful capture"):
        graph.replay()
    assert_the_device_works()


@pytest.mark.parametrize(
    ("mode", "own_thread", "other_thread"), [("global", 0, 0), ("thread_local", 0, 1), ("relaxed", 1, 1)]
)
def test_capture_error_modes(x, mode, own_thread, other_thread):
    def may_wait():
        try:
            with torch.npu.stream(torch.npu.default_stream()):
                return x[0].item()
        except RuntimeError:
            return 0

    with ThreadPoolExecutor(1) as pool:
        _, allowed = capture(lambda: (may_wait(), pool.submit(may_wait).result()), capture_error_mode=mode)
    assert allowed == (own_thread, other_thread)


def test_pinned_copies_are_replayed(x):
    source = torch.zeros(4).pin_memory()
    graph, result = capture(lambda: (x.copy_(source, non_blocking=True) * 2).to("cpu", non_blocking=True))
    source.fill_(3)
    graph.replay()
    torch.npu.synchronize()
    assert result.tolist() == [6] * 4


def _fork(x, side):
    side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side):
        assert torch.npu.is_current_stream_capturing()
        return x * 2


def test_side_streams_fork_and_join(x):
    def work():
        first, second = torch.npu.Stream(), torch.npu.Stream()
        y = _fork(x + 1, first)
        with torch.npu.stream(first):
            z = _fork(y, second)
        second.record_event().wait()  # Joins the first stream too, since the second waited for it.
        return y + z

    graph, result = capture(work)
    x.fill_(2)
    graph.replay()
    assert result.tolist() == [18] * 4


@pytest.mark.parametrize("joined_too_early", [False, True])
def test_a_side_stream_that_is_never_joined(x, joined_too_early):
    def work():
        side = torch.npu.Stream()
        _fork(x, side)
        if joined_too_early:
            torch.npu.current_stream().wait_stream(side)
            _fork(x, side)

    with pytest.raises(
        CaptureRefusedError, match="capture model contains a stream that was not joined to the original"
    ):
        capture(work)
    assert_the_device_works()


def test_another_threads_work_is_not_captured(x):
    with ThreadPoolExecutor(1) as pool:
        graph, _ = capture(lambda: pool.submit(x.add_, 1).result())
    graph.replay()
    assert x.tolist() == [2] * 4


def test_a_graph_deleted_while_capturing_releases_its_stream():
    with torch.npu.stream(torch.npu.Stream()):
        torch.npu.NPUGraph().capture_begin()
        gc.collect()
        assert not torch.npu.is_current_stream_capturing()


def test_debug_dump(x, tmp_path):
    graph, y = capture(lambda: add(x, x).exp())
    graph.debug_dump(tmp_path / "trace.json")
    kernel, aten = json.loads((tmp_path / "trace.json").read_text())
    assert (kernel["name"], kernel["args"]["op"]) == ("add<float>", "ascendc_ops::ascendc_add")
    assert kernel["args"]["operands"][0] == {"name": "a", "address": hex(x.data_ptr()), "bytes": 16}
    assert aten["args"]["operands"][-1]["address"] == hex(y.data_ptr())
    assert (tmp_path / "trace.aligned.json").stat().st_size > 0
    with pytest.warns(UserWarning, match="without a preceding"):
        torch.npu.NPUGraph().debug_dump(tmp_path / "none.json")


@pytest.mark.slow
def test_the_backends_module_is_an_attribute():
    assert torch.npu.npugraph_ex is sys.modules["ascendc.backends.npugraph_ex"]
    assert not hasattr(torch.npu, "npugraph")


def test_the_autocast_cache_does_not_cross_a_capture(x):
    layer = torch.nn.Linear(4, 1, bias=False).npu()
    with torch.autocast("npu"):
        before = layer(x)
        graph, y = capture(lambda: layer(x))
        assert torch.equal(layer(x), before)
    torch.nn.init.ones_(layer.weight)
    graph.replay()
    assert y.item() == 4
