"""`auto_dispatch_capture`: a dispatch mode that wraps each op that has a handler, and updates them all later."""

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
        """Or Dynamo would skip every compiled function. The mode sees the ops that those run."""
        return True

    @property
    def update_stream(self) -> streams.Stream:
        """One for all of a device's graphs, to wait on after an update. It never has work pending."""
        return _update_stream(self._device)

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if not isinstance(func, Overload):
            # A traced graph calls a mutating op through a higher-order one, which must not hide it.
            with self:
                return func.dispatch(torch._C.DispatchKey.CompositeExplicitAutograd, *args, **kwargs)
        handler = handler_of(func)
        if handler is None or not self._would_record((args, kwargs)) or not handler.should_handle(func, args, kwargs):
            return func(*args, **kwargs)
        call = WrappedCall(handler, func, args, kwargs)
        result = call.capture(streams.current_stream(self._device))
        self._calls.append(call)
        return result

    def update(self, cpu_update_input: UpdateInput) -> None:
        inputs = self._one_for_each_call(cpu_update_input)
        # Not `update_stream`, where an update would swallow other threads' work.
        stream = streams._capture_stream(self._device)
        # The arguments were taken below autograd and autocast, and may be inference tensors.
        with streams.stream(stream), torch.inference_mode(), torch.autocast("npu", enabled=False):
            records = [call.record_for(values) for call, values in zip(self._calls, inputs, strict=True)]
            updated: list[WrappedCall] = []
            try:
                for call, record in zip(self._calls, records, strict=True):
                    call.issue(record, stream)
                    updated.append(call)
            except BaseException:
                for call in updated:
                    call.issue(call.record, stream)
                raise
        for call, record in zip(self._calls, records, strict=True):
            call.record = record
            call.event.record(stream)

    def _would_record(self, arguments: Any) -> bool:
        is_captured = _runtime.capture_id(handle_of(streams.current_stream(self._device))) == self._capture_id
        places = (it.device if isinstance(it, torch.Tensor) else it for it in pytree.tree_leaves(arguments))
        devices = (it for it in places if isinstance(it, torch.device) and it.type == "npu")
        return is_captured and any(it.index in (None, self._device) for it in devices)

    def _one_for_each_call(self, inputs: UpdateInput) -> UpdateInput:
        if not isinstance(inputs, list | tuple) or not all(isinstance(it, Mapping) for it in inputs):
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
