"""The CUDA graph behind an NPUGraph on the cuda engine."""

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
from ascendc.engines.cuda.stream import on_current_stream
from ascendc.engines.stream_handle import handle_of

# Torch aborts if a daemon thread comes back from a replay after Python has ended, so none may be in one by then.
# Threads take turns only at launching a replay: the GPU may still run several at once.
_until_exit = threading.RLock()
atexit.register(_until_exit.acquire, timeout=10)

_PATIENCE_SECONDS = 60
_turn_ended = threading.Condition()
_threads_in_turn: list[int] = []  # One thread, once for each time that it entered.


@contextlib.contextmanager
def turn() -> Iterator[None]:
    """Torch's generators follow one capture at a time, and another thread's wait for the GPU would end it.

    It is no RLock, since a graph may be dropped on any thread.
    """
    me = threading.get_ident()
    with _turn_ended:
        if not _turn_ended.wait_for(lambda: _threads_in_turn[:1] in ([], [me]), _PATIENCE_SECONDS):
            raise GraphError(
                f"Another thread's capture has not ended in {_PATIENCE_SECONDS} s, and on the cuda engine threads take "
                "turns at capturing. End that one first, or set ASCENDC_ENGINE=host."
            )
        _threads_in_turn.append(me)
    try:
        yield
    finally:
        with _turn_ended:
            _threads_in_turn.pop()
            _turn_ended.notify_all()


class Graph:
    """The runtime's graph, which keeps the rules of capture and explains, around torch's, which holds the work."""

    def __init__(self) -> None:
        self._record = _runtime.Graph()
        self._work: torch.cuda.CUDAGraph | None = None
        self._capturing_on: torch.Stream | None = None
        self._torchs_pool: Any = None
        self._turn = contextlib.ExitStack()
        self.nodes, self.pool = self._record.nodes, self._record.pool

    def begin(self, pool: tuple[int, int], mode: int) -> int:
        with contextlib.ExitStack() as undo:
            undo.enter_context(turn())
            capture_id = self._record.begin(pool, mode)
            self._turn = undo.pop_all()
        try:
            self._work, self._capturing_on = torch.cuda.CUDAGraph(), torch.accelerator.current_stream()
            self._torchs_pool = _pools.torchs(pool if any(pool) else (capture_id, 0), self)
            with on_current_stream():
                _begin_torchs_capture(self._work, self._torchs_pool)
        except BaseException:
            self._capturing_on = None
            self.reset()
            raise
        return capture_id

    def end(self) -> None:
        try:
            self._record.end()
        except BaseException:
            if self._capturing_on is not None and not _runtime.capture_id(handle_of(self._capturing_on)):
                self.reset()
            raise
        try:
            self._end_torchs_capture()
        except BaseException:
            self.reset()
            raise

    def replay(self) -> None:
        self._record.replay()
        assert self._work is not None
        with _until_exit:
            self._work.replay()

    def reset(self) -> None:
        self._record.reset()
        with contextlib.suppress(RuntimeError):  # What it failed of has been raised.
            self._end_torchs_capture()
        self._work = None
        _pools.release(self)

    def __del__(self) -> None:
        if self._capturing_on is not None:
            self.reset()

    def _end_torchs_capture(self) -> None:
        stream, self._capturing_on = self._capturing_on, None
        with self._turn:
            if stream is None or self._work is None:
                return
            with stream, on_current_stream(), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The CUDA Graph is empty")
                try:
                    self._work.capture_end()
                except RuntimeError:
                    _recover_from_an_invalid_capture(self._torchs_pool)
                    raise


def _begin_torchs_capture(graph: torch.cuda.CUDAGraph, pool: Any) -> None:
    for generator in torch.ops._ascendc.live_cuda_generators(_runtime.current_device()):
        graph.register_generator_state(generator)
    graph.capture_begin(pool, "relaxed")


def _recover_from_an_invalid_capture(pool: Any) -> None:
    """Torch leaves its allocator and its generators capturing. Only a capture that ends well releases the latter."""
    with contextlib.suppress(RuntimeError):
        torch._C._cuda_endAllocateToPool(_runtime.current_device(), pool)
    _begin_torchs_capture(empty := torch.cuda.CUDAGraph(), None)
    empty.capture_end()


class _Pools:
    """Torch refuses a pool whose graphs are all gone, so an npu pool then gets a new one of torch's."""

    def __init__(self) -> None:
        self._users = weakref.WeakKeyDictionary[Graph, tuple[tuple[int, int], Any]]()

    def torchs(self, pool: tuple[int, int], graph: Graph) -> Any:
        shared = next((handle for known, handle in list(self._users.values()) if known == pool), None)
        self._users[graph] = pool, shared or torch.cuda.graph_pool_handle()
        return self._users[graph][1]

    def release(self, graph: Graph) -> None:
        self._users.pop(graph, None)


_pools = _Pools()
