"""The CUDA graph behind an NPUGraph on the cuda engine, and the CUDA stream that it captures."""

import atexit
import contextlib
import threading
import warnings
import weakref
from collections.abc import Iterator
from typing import Any

import torch

from ascendc import _runtime
from ascendc._errors import GraphError
from ascendc.engines.stream_handle import handle_of

# Torch aborts if a daemon thread returns from a replay after Python has shut down, so exit takes this lock and keeps
# it. The lock covers only the launch of a replay, and the GPU may still run several at once.
_replay_lock = threading.RLock()
atexit.register(_replay_lock.acquire, timeout=10)

_TIMEOUT_SECONDS = 60
_lock_released = threading.Condition()
_lock_holders: list[int] = []  # The thread that holds the lock, once for each time that it took it.


@contextlib.contextmanager
def capture_lock() -> Iterator[None]:
    """Lets one thread at a time capture, or do work that would break a capture.

    Torch's generators support one capture at a time, and another thread's wait for the GPU would invalidate it. An
    RLock would not do, since a graph may be destroyed, and so release the lock, on any thread.
    """
    thread = threading.get_ident()
    with _lock_released:
        if not _lock_released.wait_for(lambda: _lock_holders[:1] in ([], [thread]), _TIMEOUT_SECONDS):
            raise GraphError(
                f"Another thread's capture has not ended in {_TIMEOUT_SECONDS} s, and on the cuda engine threads take "
                "turns at capturing. End that one first, or set ASCENDC_ENGINE=host."
            )
        _lock_holders.append(thread)
    try:
        yield
    finally:
        with _lock_released:
            _lock_holders.pop()
            _lock_released.notify_all()


@contextlib.contextmanager
def on_current_stream() -> Iterator[None]:
    """Puts torch's CUDA kernels on the CUDA stream behind the current npu stream."""
    device = _runtime.current_device()
    handle = _runtime.cuda_stream(device)
    # Given the default stream's handle, which is null, ExternalStream would take another from torch's pool.
    stream = torch.cuda.ExternalStream(handle, device) if handle else torch.cuda.default_stream(device)
    with torch.cuda.device(device), torch.cuda.stream(stream):
        yield


class Graph:
    """Pairs the runtime's graph, which enforces the rules of capture, with a CUDAGraph, which holds the work."""

    def __init__(self) -> None:
        self._runtime_graph = _runtime.Graph()
        self._cuda_graph: torch.cuda.CUDAGraph | None = None
        self._capturing_on: torch.Stream | None = None
        self._cuda_pool: Any = None
        self._held_lock = contextlib.ExitStack()
        self.nodes, self.pool = self._runtime_graph.nodes, self._runtime_graph.pool

    def begin(self, pool: tuple[int, int], mode: int) -> int:
        with contextlib.ExitStack() as undo:
            undo.enter_context(capture_lock())
            capture_id = self._runtime_graph.begin(pool, mode)
            self._held_lock = undo.pop_all()
        try:
            self._cuda_graph, self._capturing_on = torch.cuda.CUDAGraph(), torch.accelerator.current_stream()
            self._cuda_pool = _cuda_pool_for(pool if any(pool) else (capture_id, 0), self)
            with on_current_stream():
                _begin_cuda_capture(self._cuda_graph, self._cuda_pool)
        except BaseException:
            self._capturing_on = None
            self.reset()
            raise
        return capture_id

    def end(self) -> None:
        try:
            self._runtime_graph.end()
        except BaseException:
            if self._capturing_on is not None and not _runtime.capture_id(handle_of(self._capturing_on)):
                self.reset()
            raise
        try:
            self._end_cuda_capture()
        except BaseException:
            self.reset()
            raise

    def replay(self) -> None:
        self._runtime_graph.replay()
        assert self._cuda_graph is not None
        with _replay_lock:
            self._cuda_graph.replay()

    def reset(self) -> None:
        self._runtime_graph.reset()
        with contextlib.suppress(RuntimeError):  # The error that invalidated the capture was already raised.
            self._end_cuda_capture()
        self._cuda_graph = None
        _pools.pop(self, None)

    def __del__(self) -> None:
        if self._capturing_on is not None:
            self.reset()

    def _end_cuda_capture(self) -> None:
        stream, self._capturing_on = self._capturing_on, None
        with self._held_lock:
            if stream is None or self._cuda_graph is None:
                return
            with stream, on_current_stream(), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The CUDA Graph is empty")
                try:
                    self._cuda_graph.capture_end()
                except RuntimeError:
                    _recover_from_an_invalid_capture(self._cuda_pool)
                    raise


def _begin_cuda_capture(graph: torch.cuda.CUDAGraph, pool: Any) -> None:
    for generator in torch.ops._ascendc.live_cuda_generators(_runtime.current_device()):
        graph.register_generator_state(generator)
    graph.capture_begin(pool, "relaxed")


def _recover_from_an_invalid_capture(pool: Any) -> None:
    """Torch leaves its allocator and generators capturing, and only a successful capture resets the generators."""
    with contextlib.suppress(RuntimeError):
        torch._C._cuda_endAllocateToPool(_runtime.current_device(), pool)
    _begin_cuda_capture(empty := torch.cuda.CUDAGraph(), None)
    empty.capture_end()


# Each live graph's npu pool, and the pool of torch's behind that.
_pools = weakref.WeakKeyDictionary[Graph, tuple[tuple[int, int], Any]]()


def _cuda_pool_for(pool: tuple[int, int], graph: Graph) -> Any:
    """Torch refuses to reuse a pool whose graphs are all gone, so the npu pool then gets a new CUDA pool."""
    shared = next((handle for known, handle in list(_pools.values()) if known == pool), None)
    _pools[graph] = pool, shared or torch.cuda.graph_pool_handle()
    return _pools[graph][1]
