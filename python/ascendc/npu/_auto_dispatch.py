"""`auto_dispatch_capture`: a dispatch mode that wraps each op that has a handler, and updates them all later."""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from ascendc import _runtime
from ascendc._errors import GraphError
from ascendc._tensors import describe
from ascendc.engines.stream_handle import handle_of
from ascendc.npu import streams
from ascendc.npu._handlers import Overload, handler_of
from ascendc.npu._wrapped_call import WrappedCall

UpdateInput = Sequence[Mapping[str, Any]]


class GraphDispatchMode(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, capture_id: int) -> None:
        super().__init__()
        self._capture_id, self._device = capture_id, _runtime.current_device()
        self._calls: list[WrappedCall] = []

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Otherwise Dynamo would not compile under this mode. The mode still sees the ops of compiled functions."""
        return True

    @property
    def update_stream(self) -> streams.Stream:
        """The stream that callers wait on after an update. A device's graphs share it, and it is always idle."""
        return _update_stream(self._device)

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if not isinstance(func, Overload):
            # A traced graph calls a mutating op through a higher-order op. Re-enter the mode to see the inner op.
            with self:
                return func.dispatch(torch._C.DispatchKey.CompositeExplicitAutograd, *args, **kwargs)
        handler = handler_of(func)
        if handler is None or not self._is_captured((args, kwargs)) or not handler.should_handle(func, args, kwargs):
            return func(*args, **kwargs)
        call = WrappedCall(handler, func, args, kwargs)
        result = call.capture(streams.current_stream(self._device))
        self._calls.append(call)
        return result

    def update(self, cpu_update_input: UpdateInput) -> None:
        inputs = self._inputs_per_call(cpu_update_input)
        # On the shared `update_stream`, other threads' work would become part of the update.
        stream = streams._capture_stream(self._device)
        # The arguments were recorded below autograd and autocast, and may be inference tensors.
        with streams.stream(stream), torch.inference_mode(), torch.autocast("npu", enabled=False):
            records = [call.record_for(values) for call, values in zip(self._calls, inputs, strict=True)]
            with contextlib.ExitStack() as undo:
                for call, record in zip(self._calls, records, strict=True):
                    call.apply(record, stream)
                    undo.callback(call.apply, call.record, stream)
                undo.pop_all()
        for call, record in zip(self._calls, records, strict=True):
            call.record = record
            call.event.record(stream)

    def _is_captured(self, arguments: Any) -> bool:
        """Whether an op with these arguments goes into this mode's capture."""
        if _runtime.capture_id(handle_of(streams.current_stream(self._device))) != self._capture_id:
            return False
        leaves = (leaf.device if isinstance(leaf, torch.Tensor) else leaf for leaf in pytree.tree_leaves(arguments))
        devices = (leaf for leaf in leaves if isinstance(leaf, torch.device))
        return any(device.type == "npu" and device.index in (None, self._device) for device in devices)

    def _inputs_per_call(self, inputs: UpdateInput) -> UpdateInput:
        if not isinstance(inputs, list | tuple) or not all(isinstance(values, Mapping) for values in inputs):
            raise TypeError(f"cpu_update_input is a list of dicts, as in [{{'key': 1}}], but got {describe(inputs)}.")
        if len(inputs) not in (1, len(self._calls)):
            raise GraphError(
                f"cpu_update_input has {len(inputs)} dicts, but the capture wrapped {len(self._calls)} ops. Pass one "
                "dict for each, or one for all."
            )
        return list(inputs) * len(self._calls) if len(inputs) == 1 else inputs


@functools.cache
def _update_stream(device: int) -> streams.Stream:
    return streams.Stream(device)
