"""Runs a program by capturing it once per shape and replaying."""

import logging
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import torch

from ascendc import _runtime, config, engines, npu
from ascendc._errors import CaptureRefusedError
from ascendc._tensors import is_on_npu
from ascendc.backends import _report
from ascendc.backends._capture import Capture
from ascendc.backends._options import Options
from ascendc.backends._program import Signature
from ascendc.backends._workspace import Workspace


class _Key(NamedTuple):
    """The properties of the inputs that a capture freezes. Each key needs a capture of its own."""

    shapes: tuple[Hashable, ...]  # Also holds the values of numbers.
    parameters: tuple[int, ...]  # The addresses of parameters and buffers.


class GraphRunner:
    """Graphs use parameters, buffers and mutated inputs in place. All other tensors are copied in before a replay."""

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
        self._addresses: dict[_Key, list[int]] = {}  # Mutated inputs' addresses, kept for freed graphs too.
        self._key_count = 0
        self._last_key: _Key | None = None
        self._shaped: list[int] = []
        self._parameters: list[int] = []
        self._workspace = Workspace(options)
        self._is_asynchronous = engines.current().is_asynchronous
        self._last_stream: torch.Stream | None = None
        self._lock = threading.Lock()
        self._is_capturable, self._has_warned = True, False
        if signature.obstacle_to_capture:
            self._stop_capturing(signature.obstacle_to_capture)

    def __call__(self, inputs: Sequence[Any]) -> Any:
        # The accuracy check needs intermediate values, which a replay hides, so skip the graph while it is on.
        # During an outer capture, the ops become part of the outer graph.
        if self._is_capturable and not config.check_accuracy and not npu.is_current_stream_capturing():
            with self._lock:
                if self._is_capturable and (capture := self._capture_for(inputs)):
                    if self._is_asynchronous:
                        self._wait_for_last_call(capture.device)
                    return capture.run(inputs)
        return self._forward(*inputs)

    def _capture_for(self, inputs: Sequence[Any]) -> Capture | None:
        if self._last_key is None:
            self._classify_inputs(inputs)
        key = _Key(
            tuple([self._describe(index, inputs[index]) for index in self._shaped]),
            tuple([inputs[index].data_ptr() for index in self._parameters]),
        )
        addresses = [inputs[index].data_ptr() for index in self._signature.mutated_inputs]
        known = self._captures.get(key)
        if known is not None and known.graph._ops.changed:
            self._captures, self._addresses, self._key_count = {}, {}, 0
            known = self._last_key = None
        old_addresses = self._addresses.get(key)
        if known is not None and old_addresses == addresses and not self._options.force_recapture:
            self._last_key = key
            return known
        del known
        if old_addresses is None and self._key_count >= self._options.capture_limit:
            self._stop_capturing(
                f"it has met over {self._options.capture_limit} shapes, numbers or sets of weights, which is its "
                "capture_limit. Pad the inputs to fewer shapes, or raise that option of the npugraph_ex backend"
            )
            return None
        try:
            fresh = self._capture(inputs, is_new=old_addresses is None)
        except CaptureRefusedError as error:  # Nothing has run yet, so the call can still run without a graph.
            self._stop_capturing(f"of this: {str(error).splitlines()[0].rstrip('.')}")
            return None
        self._report_capture(key, addresses, old_addresses)
        self._captures[key], self._addresses[key], self._last_key = fresh, addresses, key
        self._key_count += old_addresses is None
        self._free_graphs_of_freed_inputs()
        self._on_capture(fresh.graph)
        return fresh

    def _capture(self, inputs: Sequence[Any], is_new: bool) -> Capture:
        capture = Capture(self._forward, self._signature, self._options, inputs, self._workspace)
        # Start afresh only for a new key, so that a program which cycles through its shapes soon stops capturing.
        if not (is_new and self._workspace.is_wasteful()):
            return capture
        del capture
        self._captures.clear()
        self._workspace.renew()
        return Capture(self._forward, self._signature, self._options, inputs, self._workspace)

    def _free_graphs_of_freed_inputs(self) -> None:
        """Otherwise the graphs would keep alive every cache and weight that the caller has since replaced."""
        for key, capture in list(self._captures.items()):
            if freed := capture.freed_inputs():
                del self._captures[key]
                if any(index in self._parameters for index in freed):  # A new parameter may reuse the address.
                    del self._addresses[key]

    def _wait_for_last_call(self, device: torch.device) -> None:
        """Calls on different streams use the same buffers, so each must wait for the previous call."""
        stream = _runtime.current_stream_id(device.index)
        if self._last_stream is None or self._last_stream.stream_id != stream:
            current = npu.current_stream(device)
            if self._last_stream is not None:
                current.wait_stream(self._last_stream)
            self._last_stream = current

    def _classify_inputs(self, inputs: Sequence[Any]) -> None:
        """Chooses what the key holds for each input. Parameters are numerous, so each adds only its address."""
        signature = self._signature
        static = {index for index in signature.static_inputs if is_on_npu(inputs[index])}
        ignored = {*signature.unused_inputs, *static.intersection(signature.fixed_shape_inputs)}
        self._shaped = [index for index in range(len(inputs)) if index not in ignored]
        if not self._options.frozen_parameter:
            self._parameters = sorted(static.difference(signature.unused_inputs, signature.mutated_inputs))

    def _describe(self, index: int, value: Any) -> Hashable:
        if not isinstance(value, torch.Tensor):
            return repr(value) if isinstance(value, float) else value  # As text, 0.0 is not -0.0 and NaN is NaN.
        if value.device.type != "npu":
            return repr(value.item())
        offset = value.storage_offset() if self._signature.reads_storage_offsets else 0
        storage_bytes = value.untyped_storage().nbytes() if index in self._signature.addressed_inputs else 0
        return value.shape, value.stride(), offset, storage_bytes, value.dtype

    def _report_capture(self, key: _Key, addresses: list[int], old_addresses: list[int] | None) -> None:
        _report.count("captured_graphs", old_addresses is None)
        if self._last_key is None:
            return
        if old_addresses == addresses and key not in self._captures:
            cause, reason = "freed_graph", "this shape's graph was freed to save memory"
        elif old_addresses == addresses:
            cause, reason = "force_recapture", "force_recapture is set"
        elif old_addresses is not None:
            name, _, _ = self._first_change(self._signature.mutated_inputs, old_addresses, addresses)
            cause, reason = "moved_input", f"the mutated input {name} is at a new address. Reuse one tensor for it"
        elif key.shapes != self._last_key.shapes:
            name, old, new = self._first_change(self._shaped, self._last_key.shapes, key.shapes)
            cause, reason = "new_shape", f"{name} has changed from {_format_shape(old)} to {_format_shape(new)}"
        else:  # This is normal when a model's layers share one compiled function.
            name, _, _ = self._first_change(self._parameters, self._last_key.parameters, key.parameters)
            cause, reason = "moved_parameter", f"the parameter or buffer {name} is at a new address"
        _report.count(f"recapture_due_to_{cause}")
        # Only a moved input is the caller's to mend, so only that gets a warning, and only the first time.
        level = logging.WARNING if cause == "moved_input" and not self._has_warned else logging.INFO
        self._has_warned |= level == logging.WARNING
        _report.log.log(level, "%s captures again, because %s.", self._title, reason)

    def _first_change(self, indices: Sequence[int], old: Sequence[Any], new: Sequence[Any]) -> tuple[str, Any, Any]:
        rows = zip(indices, old, new, strict=True)
        return next((self._signature.input_names[index], was, now) for index, was, now in rows if was != now)

    def _stop_capturing(self, reason: str) -> None:
        self._is_capturable = False
        self._captures.clear()
        self._workspace.renew()
        _report.warn_fallback(self._title, "this graph without capturing it", reason)


def _format_shape(description: Any) -> str:
    if not isinstance(description, tuple):
        return str(description)
    shape, strides, offset, storage_bytes, _ = description
    place = f" at offset {offset}" if offset else ""
    storage = f" in a storage of {storage_bytes} bytes" if storage_bytes else ""
    return f"shape {tuple(shape)} with strides {strides}{place}{storage}"
