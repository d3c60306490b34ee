"""Runs a program by capturing it once per shape and replaying."""

import logging
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import torch

from ascendc import _runtime, config, engines, npu
from ascendc._tensors import is_on_npu
from ascendc.backends import _report
from ascendc.backends._capture import Capture
from ascendc.backends._options import Options
from ascendc.backends._program import Signature
from ascendc.backends._workspace import Workspace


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
        self._captures: dict[_Key, Capture] = {}
        self._places: dict[_Key, list[int]] = {}  # Of the mutated inputs, also for the graphs that were freed.
        self._key_count = 0
        self._last_key: _Key | None = None
        self._shaped: list[int] = []
        self._parameters: list[int] = []
        self._workspace = Workspace(options)
        self._streams_run_side_by_side = engines.current().is_asynchronous
        self._last_stream: torch.Stream | None = None
        self._lock = threading.Lock()
        self._is_graphed, self._causes_reported = True, set[str]()
        if signature.obstacle_to_capture:
            self._give_up(signature.obstacle_to_capture)

    def __call__(self, inputs: Sequence[Any]) -> Any:
        # Inside someone else's capture, the ops simply become part of that. And a replay shows nobody its values.
        if self._is_graphed and not config.check_accuracy and not npu.is_current_stream_capturing():
            with self._lock:
                if self._is_graphed and (capture := self._capture_for(inputs)):
                    if self._streams_run_side_by_side:
                        self._follow_the_last_call(capture.device)
                    return capture.run(inputs)
        return self._forward(*inputs)

    def _capture_for(self, inputs: Sequence[Any]) -> Capture | None:
        if self._last_key is None:
            self._sort_inputs(inputs)
        key = _Key(
            tuple([self._describe(index, inputs[index]) for index in self._shaped]),
            tuple([inputs[index].data_ptr() for index in self._parameters]),
        )
        places = [inputs[index].data_ptr() for index in self._signature.mutated_inputs]
        known = self._captures.get(key)
        if known is not None and known.graph._ops.changed:
            self._captures, self._places, self._key_count = {}, {}, 0
            known = self._last_key = None
        old_places = self._places.get(key)
        if known is not None and old_places == places and not self._options.force_recapture:
            self._last_key = key
            return known
        del known
        if old_places is None and self._key_count >= self._options.capture_limit:
            self._give_up(
                f"it has met over {self._options.capture_limit} shapes, numbers or sets of weights (The capture_limit "
                "reached). Pad the inputs to fewer shapes, or raise that option of the npugraph_ex backend"
            )
            return None
        try:
            fresh = self._capture(inputs, is_new=old_places is None)
        except RuntimeError as error:
            if "error code 1070" not in str(error):  # The runtime's refusals. Nothing has run yet.
                raise
            self._give_up(f"of this: {str(error).splitlines()[0].rstrip('.')}")
            return None
        self._account_for(key, places, old_places)
        self._captures[key], self._places[key], self._last_key = fresh, places, key
        self._key_count += old_places is None
        self._free_graphs_of_freed_inputs()
        self._on_capture(fresh.graph)
        return fresh

    def _capture(self, inputs: Sequence[Any], is_new: bool) -> Capture:
        capture = Capture(self._forward, self._signature, self._options, inputs, self._workspace)
        # Only for a new key, so that a program which goes round its shapes soon stops capturing.
        if not (is_new and self._workspace.is_wasteful()):
            return capture
        del capture
        self._captures.clear()
        self._workspace.renew()
        return Capture(self._forward, self._signature, self._options, inputs, self._workspace)

    def _free_graphs_of_freed_inputs(self) -> None:
        """Or they would keep every cache and weight that the caller has since replaced."""
        for key, capture in list(self._captures.items()):
            if freed := capture.freed_inputs():
                del self._captures[key]
                if any(index in self._parameters for index in freed):  # A later one may get the same address.
                    del self._places[key]

    def _follow_the_last_call(self, device: torch.device) -> None:
        """Calls on different streams use the same buffers, so each waits for the one before."""
        stream = _runtime.current_stream_id(device.index)
        if self._last_stream is None or self._last_stream.stream_id != stream:
            current = npu.current_stream(device)
            if self._last_stream is not None:
                current.wait_stream(self._last_stream)
            self._last_stream = current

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

    def _describe(self, index: int, value: Any) -> Hashable:
        if not isinstance(value, torch.Tensor):
            return repr(value) if isinstance(value, float) else value  # As text, 0.0 is not -0.0 and NaN is NaN.
        if value.device.type != "npu":
            return repr(value.item())
        offset = value.storage_offset() if self._signature.reads_storage_offsets else 0
        reach = value.untyped_storage().nbytes() if index in self._signature.addressed_inputs else 0
        return value.shape, value.stride(), offset, reach, value.dtype

    def _account_for(self, key: _Key, places: list[int], old_places: list[int] | None) -> None:
        _report.count("captured_graphs", old_places is None)
        if self._last_key is None:
            return
        level = logging.WARNING
        if old_places == places and key not in self._captures:
            cause, reason, level = "freed_graph", "this shape's graph was freed to save memory", logging.INFO
        elif old_places == places:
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
        self._workspace.renew()
        _report.warn_uncaptured("this graph", reason, self._title)


def _in_words(description: Any) -> str:
    if not isinstance(description, tuple):
        return str(description)
    shape, strides, offset, reach, _ = description
    place = (f" at offset {offset}" if offset else "") + (f" in a storage of {reach} bytes" if reach else "")
    return f"shape {tuple(shape)} with strides {strides}{place}"
