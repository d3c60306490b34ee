"""The device on the cuda engine: bringing it up, compiling for it, and the CUDA graph behind an NPUGraph."""

import base64
import contextlib
import logging
import re
import warnings
import weakref
from collections.abc import Iterator
from typing import Any

import torch

from ascendc import _engine, _runtime
from ascendc.compiler.cuda import image, modes, nvrtc

# How g++ and clang++ spell the instantiation that a launch from C++ names.
_IN_A_SIGNATURE = re.compile(r"\[(?:with auto )?kernel = &?(.*?)(?:;|,) (?:const char ?\* ?)?code = ")
_ANONYMOUS_NAMESPACE = re.compile(r"(?:\{anonymous\}|<unnamed>|\(anonymous namespace\))::")

_log = logging.getLogger("ascendc.cuda")


def bring_up() -> None:
    _engine.require_a_gpu()
    nvrtc.version()
    torch.cuda.init()
    _runtime.use_cuda(_compile)


def _compile(device: int, device_code: str, name: str, *launch: Any) -> tuple[bytes, bytes, bool, bool, int]:
    instance = _ANONYMOUS_NAMESPACE.sub("", found[1]) if (found := _IN_A_SIGNATURE.search(name)) else name
    (major, minor), chip = torch.cuda.get_device_capability(device), _runtime.chip()
    target = modes.Target(10 * major + minor, chip.ub_bytes, chip.system_workspace_bytes)
    cubin, facts = image.obtain(modes.Request(device_code, instance, target, *launch))
    if threads := facts["threads_holding_ub"]:
        _log.info("%s is specialised, with UB in registers of %d threads.", instance, threads)
    elif reason := facts["why_not_in_registers"]:
        _log.info("%s is specialised, with UB in shared memory: %s.", instance, reason)
    elif facts["has_scalar_thread"]:
        _log.info("%s runs its scalar code in one thread, and is never specialised.", instance)
    probe = base64.b64decode(facts["probe"] or "")
    return cubin, probe, facts["has_scalar_thread"], facts["needs_resident_blocks"], facts["threads_holding_ub"]


class Graph:
    """The runtime's graph, which keeps the rules of capture and explains, around torch's, which holds the work."""

    def __init__(self) -> None:
        self._record = _runtime.Graph()
        self._work: torch.cuda.CUDAGraph | None = None
        self._capturing_on: torch.Stream | None = None
        self._torchs_pool: Any = None
        self.nodes, self.pool = self._record.nodes, self._record.pool

    def begin(self, pool: tuple[int, int], mode: int) -> int:
        capture_id = self._record.begin(pool, mode)
        self._work, self._capturing_on = torch.cuda.CUDAGraph(), torch.accelerator.current_stream()
        try:
            self._torchs_pool = _pools.torchs(pool if any(pool) else (capture_id, 0), self)
            with on_the_npus_stream():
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
            if self._capturing_on is not None and not _runtime.capture_id(_handle_of(self._capturing_on)):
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
        if stream is not None and self._work is not None:
            with stream, on_the_npus_stream(), warnings.catch_warnings():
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


def _handle_of(stream: torch.Stream) -> int:
    return _runtime.stream_handle(stream.device_index, stream.stream_id)


@contextlib.contextmanager
def on_the_npus_stream() -> Iterator[None]:
    device = _runtime.current_device()
    with torch.cuda.device(device), torch.cuda.stream(torch.cuda.ExternalStream(_runtime.cuda_stream(device), device)):
        yield
