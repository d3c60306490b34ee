"""One capture of an ATen graph, with the copying in and out that makes a replay behave like a call."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import torch
from torch.fx import GraphModule

from ascendc import _runtime, npu
from ascendc._tensors import extent_in_bytes, is_on_npu
from ascendc.npu.streams import _capture_stream


class Capture:
    def __init__(
        self,
        module: GraphModule,
        inputs: Sequence[Any],
        used_in_place: Collection[int],
        keep_offsets: bool,
        pool: tuple[int, int],
    ) -> None:
        on_npu = [index for index, value in enumerate(inputs) if is_on_npu(value)]
        self._addresses = {index: inputs[index].data_ptr() for index in on_npu if index in used_in_place}
        self._buffers = {
            index: buffer_like(inputs[index], inputs[index].storage_offset() if keep_offsets else 0)
            for index in on_npu
            if index not in used_in_place
        }
        captured_inputs = [self._buffers.get(index, value) for index, value in enumerate(inputs)]

        self._last_results: list[tuple[int, int]] = []  # Addresses and generations, for the checker.
        self._graph = npu.NPUGraph()
        device = inputs[on_npu[0]].device if on_npu else None
        with torch.no_grad(), npu.stream(_capture_stream(device)):
            self._graph.capture_begin(pool, "thread_local")
            try:
                outputs = module(*captured_inputs)
            except BaseException:
                self._graph.reset()
                raise
            self._graph.capture_end()

        captured = {index: captured_inputs[index] for index in on_npu}
        self._outputs = [_InputView.find(output, captured) or output for output in outputs]

    def fits(self, inputs: Sequence[Any]) -> bool:
        return all(inputs[index].data_ptr() == address for index, address in self._addresses.items())

    def run(self, inputs: Sequence[Any], *, outdates_results: bool) -> list[Any]:
        with torch.no_grad():
            for index, buffer in self._buffers.items():
                _copy(buffer, inputs[index])
            self._graph.replay()
            # Whole storages are copied, so that results which alias each other still do.
            copies: dict[int, torch.UntypedStorage] = {}
            results = [
                output.of(inputs) if isinstance(output, _InputView) else _copy_out(output, copies)
                for output in self._outputs
            ]
        if outdates_results and _runtime.is_checking():
            self._outdate_last_results(copies.values())
        return results

    def _outdate_last_results(self, new: Iterable[torch.UntypedStorage]) -> None:
        """Upstream returns the graph's own memory by default, so this call would have overwritten them."""
        for address, generation in self._last_results:
            _runtime.mark_outdated(address, generation)
        self._last_results = [(it.data_ptr(), _runtime.generation_of(it.data_ptr())) for it in new]


class _InputView:
    """An output that is an input, or a view of one. It has to alias the caller's tensor, not our copy."""

    def __init__(self, index: int, source: torch.Tensor, view: torch.Tensor) -> None:
        self._index, self._is_whole = index, view is source
        self._dtype, self._shape, self._strides = view.dtype, view.shape, view.stride()
        self._is_conj, self._is_neg = view.is_conj(), view.is_neg()
        self._shift = _offset_in_bytes(view) - _offset_in_bytes(source)

    @classmethod
    def find(cls, output: Any, inputs: dict[int, torch.Tensor]) -> "_InputView | None":
        if not is_on_npu(output):
            return None
        sharing = [index for index, it in inputs.items() if it.untyped_storage() is output.untyped_storage()]
        index = next((index for index in sharing if inputs[index] is output), sharing[0] if sharing else None)
        return None if index is None else cls(index, inputs[index], output)

    def of(self, inputs: Sequence[Any]) -> torch.Tensor:
        source = inputs[self._index]
        if self._is_whole:
            return source
        offset = (_offset_in_bytes(source) + self._shift) // self._dtype.itemsize
        view = source.new_empty(0, dtype=self._dtype).set_(source.untyped_storage(), offset, self._shape, self._strides)
        return _with_lazy_bits(view, self._is_conj, self._is_neg)


def _offset_in_bytes(tensor: torch.Tensor) -> int:
    return int(tensor.storage_offset()) * tensor.element_size()


def _with_lazy_bits(tensor: torch.Tensor, is_conj: bool, is_neg: bool) -> torch.Tensor:
    tensor = tensor.conj() if is_conj else tensor
    return torch.ops.aten._neg_view(tensor) if is_neg else tensor


@torch.inference_mode(False)  # So that a graph captured in inference mode can also run outside it.
@torch.no_grad()
def buffer_like(tensor: torch.Tensor, offset: int) -> torch.Tensor:
    """With the same strides, since the graph's views were traced for them."""
    memory = tensor.new_empty(offset + extent_in_bytes(tensor) // tensor.element_size())
    return _with_lazy_bits(memory.as_strided(tensor.shape, tensor.stride(), offset), tensor.is_conj(), tensor.is_neg())


def _copy(buffer: torch.Tensor, source: torch.Tensor) -> None:
    if 0 in buffer.stride():  # copy_ refuses to write one element twice.
        once = tuple(slice(1) if stride == 0 else slice(None) for stride in buffer.stride())
        buffer, source = buffer[once], source[once]
    buffer.copy_(source)


def _copy_out(output: Any, copies: dict[int, torch.UntypedStorage]) -> Any:
    if not isinstance(output, torch.Tensor):
        return output
    storage = output.untyped_storage()
    if id(storage) not in copies:
        copies[id(storage)] = storage.clone()
    copy = output.new_empty(0).set_(copies[id(storage)], output.storage_offset(), output.shape, output.stride())
    return _with_lazy_bits(copy, output.is_conj(), output.is_neg())
