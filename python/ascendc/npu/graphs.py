"""Capturing work into a graph, and replaying it."""

import contextlib
import json
import os
import warnings
from pathlib import Path

import torch

from ascendc import _op_changes, _runtime, engines
from ascendc._errors import GraphError
from ascendc.engines.host_callbacks import Callbacks
from ascendc.npu import _explanation, streams
from ascendc.npu._auto_dispatch import GraphDispatchMode, UpdateInput
from ascendc.npu._optimizer_guard import guard_optimizers
from ascendc.npu.devices import synchronize
from ascendc.npu.memory import empty_cache

Pool = tuple[int, int]

_CAPTURE_ERROR_MODES = ("global", "thread_local", "relaxed")


def graph_pool_handle() -> Pool:
    """Names a memory pool that several graphs can share. They may then overwrite each other's temporaries."""
    return _runtime.new_shared_pool()


def is_current_stream_capturing() -> bool:
    return _runtime.is_capturing()


class NPUGraph:
    """A recording of device work, with its addresses, shapes and scalar arguments frozen.

    Capture executes nothing: results hold no values, and in-place ops have no effect, until `replay`.
    """

    def __init__(self) -> None:
        self._graph = engines.current().new_graph()
        self._while_capturing = contextlib.ExitStack()
        self._capture_id = 0
        self._ops = _op_changes.CapturedOps()
        self._callbacks: Callbacks | None = None
        self.graph_dispatch_mode: GraphDispatchMode | None = None  # Set by a capture with auto_dispatch_capture.

    def capture_begin(self, pool: Pool | None = None, capture_error_mode: str = "global") -> None:
        if capture_error_mode not in _CAPTURE_ERROR_MODES:
            raise GraphError(
                f"Unknown capture error mode. Expected one of {_CAPTURE_ERROR_MODES}, but got {capture_error_mode!r}."
            )
        if pool is not None and not (isinstance(pool, tuple) and [type(part) for part in pool] == [int, int]):
            raise TypeError(f"pool must come from torch.npu.graph_pool_handle() or NPUGraph.pool(), but got {pool!r}.")
        self._capture_id = self._graph.begin(pool or (0, 0), _CAPTURE_ERROR_MODES.index(capture_error_mode))
        self._callbacks, self.graph_dispatch_mode = Callbacks(self._capture_id), None
        self._ops = _op_changes.open_captures[self._capture_id] = _op_changes.CapturedOps()
        self._while_capturing.callback(_op_changes.open_captures.pop, self._capture_id)
        self._while_capturing.enter_context(guard_optimizers())
        # A cast cached before the capture would be missing from the graph, and a cast cached during it has no values.
        torch.clear_autocast_cache()
        self._while_capturing.callback(torch.clear_autocast_cache)

    def _begin_auto_dispatch(self) -> None:
        """Makes ops that have a handler updatable until the capture ends. Call this right after `capture_begin`."""
        self.graph_dispatch_mode = self._while_capturing.enter_context(GraphDispatchMode(self._capture_id))

    def capture_end(self) -> None:
        with self._while_capturing:
            self._graph.end()

    def replay(self) -> None:
        """Runs the recorded work. Only host callbacks run Python or hold the GIL."""
        if self._ops.changed:
            raise GraphError(
                f"{self._ops.changed} was declared again after this graph captured it, and the graph holds its old "
                "kernels. Call reset() and capture again."
            )
        _callbacks = self._callbacks  # Keeps them alive if another thread resets the graph during the replay.
        self._graph.replay()

    def update(self, cpu_update_input: UpdateInput) -> None:
        """Gives new arguments to the ops that `auto_dispatch_capture` wrapped. Each replay needs an update before it.

        Args:
            cpu_update_input: One dict for each such op, in order, or one for all. A key left out keeps its last value.
        """
        if self.graph_dispatch_mode is None:
            raise GraphError(
                "This graph holds no capture that can be updated. Capture it with "
                "`torch.npu.graph(g, auto_dispatch_capture=True)`."
            )
        self.graph_dispatch_mode.update(cpu_update_input)

    def reset(self) -> None:
        """Drops the recording and its claim on memory. The graph can then capture again."""
        with self._while_capturing:
            self._graph.reset()
        self._callbacks = self.graph_dispatch_mode = None
        self._ops = _op_changes.CapturedOps()

    def pool(self) -> Pool:
        return self._graph.pool()

    def register_generator_state(self, generator: torch.Generator) -> None:
        message = "register_generator_state is deprecated: generators register themselves on first use."
        warnings.warn(message, FutureWarning, stacklevel=2)

    def enable_debug_mode(self) -> None:
        """Does nothing: `debug_dump` always works."""

    def explain(self) -> _explanation.Explanation:
        """Lists the nodes, the memory that they use, and the scalar arguments that the capture froze."""
        return _explanation.explain(self._nodes(), self.pool())

    def _nodes(self) -> list[_explanation.Node]:
        return _explanation.nodes_from(self._graph.nodes())

    def debug_dump(self, debug_path: str | os.PathLike[str]) -> None:
        """Writes the nodes as a trace that Perfetto opens, to that path and to `<stem>.aligned.json`."""
        try:
            trace = _explanation.trace(self._nodes())
        except GraphError as error:
            warnings.warn(str(error), stacklevel=2)
            return
        for path in (Path(debug_path), Path(debug_path).with_suffix(".aligned.json")):
            path.write_text(json.dumps(trace, indent=1), encoding="ascii")


class graph:
    """Captures the work of a `with` block into `npu_graph`, on a side stream.

    If the block raises, the capture ends and is dropped, so that a partial graph can never be replayed.
    With `auto_dispatch_capture`, `NPUGraph.update` can later change the arguments of ops that have a handler.
    """

    def __init__(
        self,
        npu_graph: NPUGraph,
        pool: Pool | None = None,
        stream: torch.Stream | None = None,
        auto_dispatch_capture: bool = False,
        capture_error_mode: str = "global",
    ) -> None:
        self.npu_graph = npu_graph
        self.capture_stream = streams._capture_stream() if stream is None else stream
        self._pool, self._capture_error_mode = pool, capture_error_mode
        self._dispatches_automatically = auto_dispatch_capture

    def __enter__(self) -> None:
        if is_current_stream_capturing():
            raise GraphError("Captures cannot be nested. End the outer one first.")
        with engines.current().excluding_other_captures(), contextlib.ExitStack() as undo:
            synchronize()
            empty_cache()
            undo.enter_context(streams.stream(self.capture_stream))
            self.npu_graph.capture_begin(self._pool, self._capture_error_mode)
            if self._dispatches_automatically:
                self.npu_graph._begin_auto_dispatch()
            self._restore_stream = undo.pop_all()

    def __exit__(self, exception_type: type[BaseException] | None, *details: object) -> None:
        with self._restore_stream:
            if exception_type is None:
                self.npu_graph.capture_end()
            else:
                self.npu_graph.reset()
