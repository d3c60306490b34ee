"""Runs a program by capturing it once per shape and replaying."""

import logging
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import torch

from ascendc import config, npu
from ascendc._tensors import is_on_npu
from ascendc.backends import _report
from ascendc.backends._capture import Capture
from ascendc.backends._options import Options
from ascendc.backends._program import Signature


class _Key(NamedTuple):
    """What a capture freezes, input by input."""

    shapes: tuple[Hashable, ...]  # And the values of numbers.
    parameters: tuple[int, ...]  # Addresses.


class GraphRunner:
    """Parameters, buffers and mutated inputs are used where they are. All other tensors are copied in."""

    def __init__(
        self,
        forward: Callable[..., Any],
        signature: Signature,
        options: Options,
        on_capture: Callable[[Any], object] = lambda graph: None,
        title: str = "npugraph_ex",
    ) -> None:
        self._title = title
        self._forward, self._signature, self._options, self._on_capture = forward, signature, options, on_capture
        self._captures: dict[_Key, tuple[Capture, list[int]]] = {}
        self._last_key: _Key | None = None
        self._shaped: list[int] = []
        self._parameters: list[int] = []
        # One pool serves all shapes unless asked otherwise, since only one runs at a time.
        self._pool = options.use_graph_pool or (
            npu.graph_pool_handle() if options.reuse_graph_pool_in_same_fx else None
        )
        self._lock = threading.Lock()
        self._is_graphed, self._causes_reported = True, set[str]()
        if signature.obstacle_to_capture:
            self._give_up(signature.obstacle_to_capture)

    def __call__(self, inputs: Sequence[Any]) -> Any:
        # Inside someone else's capture, the ops simply become part of that. And a replay shows nobody its values.
        if self._is_graphed and not config.check_accuracy and not npu.is_current_stream_capturing():
            with self._lock:
                if self._is_graphed and (capture := self._capture_for(inputs)):
                    return capture.run(inputs)
        return self._forward(*inputs)

    def _capture_for(self, inputs: Sequence[Any]) -> Capture | None:
        if self._last_key is None:
            self._sort_inputs(inputs)
        key = _Key(
            tuple([self._describe(inputs[index]) for index in self._shaped]),
            tuple([inputs[index].data_ptr() for index in self._parameters]),
        )
        places = [inputs[index].data_ptr() for index in self._signature.mutated_inputs]
        known = self._captures.get(key)
        if known is not None and known[0].graph._ops.changed:
            self._captures.clear()
            known = self._last_key = None
        if known is not None and known[1] == places and not self._options.force_recapture:
            self._last_key = key
            return known[0]
        if known is None and len(self._captures) >= self._options.capture_limit:
            self._give_up(
                f"it has met over {self._options.capture_limit} shapes, numbers or sets of weights (The capture_limit "
                "reached). Pad the inputs to fewer shapes, or raise that option"
            )
            return None
        try:
            fresh = Capture(self._forward, self._signature, self._options, inputs, self._pool)
        except RuntimeError as error:
            if "error code 1070" not in str(error):  # The runtime's refusals. Nothing has run yet.
                raise
            self._give_up(f"of this: {str(error).splitlines()[0].rstrip('.')}")
            return None
        self._account_for(key, places, known and known[1])
        self._captures[key], self._last_key = (fresh, places), key
        self._on_capture(fresh.graph)
        return fresh

    def _sort_inputs(self, inputs: Sequence[Any]) -> None:
        """A model has hundreds of parameters, so each is asked for no more than its address."""
        signature = self._signature
        static = {index for index in signature.static_inputs if is_on_npu(inputs[index])}
        ignored = {*signature.unused_inputs, *static.intersection(signature.fixed_shape_inputs)}
        self._shaped = [index for index in range(len(inputs)) if index not in ignored]
        trusted = {
            *signature.unused_inputs,
            *signature.mutated_inputs,
            *(static if self._options.frozen_parameter else ()),
        }
        self._parameters = sorted(static - trusted)

    def _describe(self, value: Any) -> Hashable:
        if not isinstance(value, torch.Tensor):
            return repr(value) if isinstance(value, float) else value  # As text, 0.0 is not -0.0 and NaN is NaN.
        if value.device.type != "npu":
            return repr(value.item())
        offset = value.storage_offset() if self._signature.reads_storage_offsets else 0
        return value.shape, value.stride(), offset, value.dtype

    def _account_for(self, key: _Key, places: list[int], old_places: list[int] | None) -> None:
        _report.count("captured_graphs", old_places is None)
        if self._last_key is None:
            return
        level = logging.WARNING
        if old_places == places:
            cause, reason, level = "force_recapture", "force_recapture is set", logging.INFO
        elif old_places is not None:
            name, _, _ = self._first_change(self._signature.mutated_inputs, old_places, places)
            cause, reason = "moved_input", f"the mutated input {name} is at a new address. Reuse one tensor for it"
        elif key.shapes != self._last_key.shapes:
            name, old, new = self._first_change(self._shaped, self._last_key.shapes, key.shapes)
            cause, level = "new_shape", logging.INFO
            reason = f"{name} has changed from {_in_words(old)} to {_in_words(new)}"
        else:
            name, _, _ = self._first_change(self._parameters, self._last_key.parameters, key.parameters)
            cause, reason = "moved_parameter", f"the parameter or buffer {name} is at a new address"
            level = logging.INFO  # As for each layer of a model whose layers share one compiled function.
        _report.count(f"recapture_due_to_{cause}")
        _report.log.log(
            logging.INFO if cause in self._causes_reported else level,
            "%s captures again, because %s.",
            self._title,
            reason,
        )
        self._causes_reported.add(cause)

    def _first_change(self, indices: Sequence[int], old: Sequence[Any], new: Sequence[Any]) -> tuple[str, Any, Any]:
        index, was, now = next(it for it in zip(indices, old, new, strict=True) if it[1] != it[2])
        return self._signature.input_names[index], was, now

    def _give_up(self, reason: str) -> None:
        self._is_graphed = False
        self._captures.clear()
        _report.warn_uncaptured("this graph", reason, self._title)


def _in_words(description: Any) -> str:
    if not isinstance(description, tuple):
        return str(description)
    shape, strides, offset, _ = description
    return f"shape {tuple(shape)} with strides {strides}" + (f" at offset {offset}" if offset else "")
