"""One op call that `auto_dispatch_capture` recorded in a task group, so that its arguments can be updated."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ascendc import _runtime
from ascendc._errors import GraphError
from ascendc._tensors import describe, is_on_npu
from ascendc.engines.stream_handle import handle_of
from ascendc.npu import _graph_updates, streams
from ascendc.npu._handlers import NpuGraphOpHandler, Overload, Record, update_specs, with_defaults


class WrappedCall:
    """One call of an op that has a handler, captured as a wait for an event, a reset of it and a task group."""

    def __init__(
        self, handler: type[NpuGraphOpHandler], op: Overload, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> None:
        captured_op, args, kwargs = handler.prepare_capture(op, args, kwargs)
        if not isinstance(captured_op, Overload):
            raise TypeError(
                f"{handler.__name__}.prepare_capture must return an overload, such as torch.ops.ns.name.out, but "
                f"returned {captured_op!r}."
            )
        specs = update_specs(captured_op, handler) or update_specs(op, handler)
        self.record = Record(captured_op, with_defaults(captured_op, args), dict(kwargs), specs)
        self.event = _graph_updates.ExternalEvent()
        self._handler, self._keywords = handler, tuple(kwargs)

    def capture(self, stream: torch.Stream) -> Any:
        """Returns what the op's caller gets."""
        self.event.wait(stream)
        self.event.reset(stream)
        _graph_updates.graph_task_group_begin(stream)
        try:
            # An update's results have new addresses, so the group ends by copying them into fixed tensors.
            result = pytree.tree_map(lambda out: out.clone() if _is_new(out, self.record) else out, _call(self.record))
        except BaseException:
            _graph_updates.graph_task_group_end(stream)
            # If the capture continues, no update will record this event. Record it now for the first replay, and in
            # the graph for later ones.
            self.event.record(stream)
            self.event.record(streams.default_stream(stream.device))
            raise
        self._handle = _graph_updates.graph_task_group_end(stream)
        kwargs = self.record.kwargs
        self.record, self._results = _detached_record(self.record), pytree.tree_leaves(_detached(result))
        return self._handler.postprocess_result(result, kwargs)

    def record_for(self, update_input: Mapping[str, Any]) -> Record:
        record = _detached_record(self.record)  # A copy, which a failed update can drop.
        record.kwargs.update({key: update_input[key] for key in self._keywords if key in update_input})
        self._handler.update_args(record, update_input)
        return _detached_record(record)

    def apply(self, record: Record, stream: torch.Stream) -> None:
        """Replaces the task group's launches with those of the record's call. `stream` must be the current stream."""
        _graph_updates.graph_task_update_begin(stream, self._handle)
        try:
            for new, kept in zip(pytree.tree_leaves(_call(record)), self._results, strict=True):
                _check_same_form(new, kept, record.op_cache_entry)
                if _is_new(new, record):
                    kept.copy_(new)
        except BaseException:
            _runtime.task_update_abandon(handle_of(stream))
            raise
        _graph_updates.graph_task_update_end(stream)


def _call(record: Record) -> Any:
    return record.op_cache_entry(*record.args, **record.kwargs)


def _is_new(result: Any, record: Record) -> bool:
    given = filter(is_on_npu, pytree.tree_leaves((record.args, record.kwargs)))
    return is_on_npu(result) and all(tensor.untyped_storage() is not result.untyped_storage() for tensor in given)


def _check_same_form(new: Any, kept: Any, op: Overload) -> None:
    def form(value: Any) -> Any:
        return (value.shape, value.dtype) if isinstance(value, torch.Tensor) else value

    if form(new) != form(kept):
        raise GraphError(
            f"With this update {op.name()} returns {describe(new)}, but the rest of the graph was captured for "
            f"{describe(kept)}. Update only arguments that leave that alone, or capture again."
        )


def _detached(values: Any) -> Any:
    """Copies the lists and aliases the tensors, so that the caller's later append() or t_() has no effect here."""
    return pytree.tree_map_only(torch.Tensor, torch.Tensor.detach, values)


def _detached_record(record: Record) -> Record:
    return dataclasses.replace(record, args=_detached(list(record.args)), kwargs=_detached(record.kwargs))
