"""Runs an ATen graph by capturing it once per shape and replaying."""

import threading
import warnings
from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch.fx import GraphModule

from ascendc import npu
from ascendc.backends import _analysis, _dynamo
from ascendc.backends._capture import Capture

_CAPTURE_LIMIT = 64


class GraphRunner:
    """Parameters, buffers and mutated inputs are used where they are. All other tensors are copied in."""

    def __init__(self, module: GraphModule, static_inputs: Sequence[int], is_inference: bool) -> None:
        self._module, self._is_inference = module, is_inference
        self._static = frozenset(static_inputs)
        self._mutated = frozenset(_analysis.mutated_inputs(module))
        self._keep_offsets = _analysis.reads_storage_offsets(module)
        self._captures: dict[Hashable, Capture] = {}
        self._pool = npu.graph_pool_handle()  # Results are copied out, so all shapes can share their temporaries.
        self._lock = threading.Lock()
        self._is_graphed = _analysis.uses_the_npu(module)
        if self._is_graphed and (obstacle := _analysis.obstacle_to_capture(module)):
            self._give_up(obstacle)

    def __call__(self, inputs: list[Any]) -> Any:
        # Inside someone else's capture, the ops simply become part of that.
        if self._is_graphed and not npu.is_current_stream_capturing():
            with self._lock:
                if capture := self._capture_for(inputs):
                    return capture.run(inputs, outdates_results=self._is_inference)  # Upstream has no training.
        return self._module(*inputs)

    def _capture_for(self, inputs: list[Any]) -> Capture | None:
        key = tuple(self._describe(index, value) for index, value in enumerate(inputs))
        capture = self._captures.get(key)
        if capture is not None and capture.fits(inputs):
            return capture
        if capture is None and len(self._captures) >= _CAPTURE_LIMIT:
            self._give_up(f"it has met over {_CAPTURE_LIMIT} shapes or sets of weights (The capture_limit reached)")
            return None
        try:
            fresh = Capture(self._module, inputs, self._static | self._mutated, self._keep_offsets, self._pool)
        except RuntimeError as error:
            if "error code 1070" not in str(error):  # The runtime's refusals. Nothing has run yet.
                raise
            self._give_up(f"of this: {str(error).splitlines()[0].rstrip('.')}")
            return None
        _dynamo.count("captured_graphs" if capture is None else "recapture_due_to_moved_input")
        self._captures[key] = fresh
        return fresh

    def _describe(self, index: int, value: Any) -> Hashable:
        if not isinstance(value, torch.Tensor):
            return repr(value) if isinstance(value, float) else value  # As text, 0.0 is not -0.0 and NaN is NaN.
        if value.device.type != "npu":
            return repr(value.item())
        place = value.data_ptr() if index in self._static else value.storage_offset() if self._keep_offsets else None
        return value.shape, value.stride(), place

    def _give_up(self, reason: str) -> None:
        warnings.warn(f"npugraph_ex runs this graph without capturing it, because {reason}.", stacklevel=2)
        self._is_graphed = False
        self._captures.clear()
