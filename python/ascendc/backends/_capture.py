"""One capture of a program, with the copying in and out that makes a replay behave like a call."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from ascendc import _runtime, npu
from ascendc._tensors import extent_in_bytes, is_on_npu
from ascendc.backends._options import Options
from ascendc.backends._program import Signature
from ascendc.npu.streams import _capture_stream


class Capture:
    def __init__(
        self,
        forward: Callable[..., Any],
        signature: Signature,
        options: Options,
        inputs: Sequence[Any],
        pool: tuple[int, int] | None,
    ) -> None:
        on_npu = [index for index, value in enumerate(inputs) if is_on_npu(value)]
        left_alone = {*signature.static_inputs, *signature.mutated_inputs, *signature.unused_inputs}
        # Autograd keeps a training graph's inputs and results, so those are never reused.
        self._buffers = {
            index: buffer_like(inputs[index], inputs[index].storage_offset() if signature.reads_storage_offsets else 0)
            if options.clone_input or not signature.is_inference
            else inputs[index].detach()
            for index in on_npu
            if index not in left_alone
        }
        self._borrows_buffers = signature.is_inference and not options.clone_input
        self._copies_results = options.clone_output is not False or not signature.is_inference
        self._outdates_results = options.clone_output is None and signature.is_inference
        self._last_results: list[tuple[int, int]] = []  # Addresses and generations, for the checker.

        self.graph = npu.NPUGraph()
        with torch.no_grad(), npu.stream(_capture_stream(inputs[on_npu[0]].device if on_npu else signature.device)):
            self.graph.capture_begin(pool, options.capture_error_mode or "thread_local")
            try:
                self._outputs = forward(*(self._buffers.get(index, value) for index, value in enumerate(inputs)))
            except BaseException:
                self.graph.reset()
                raise
            self.graph.capture_end()

    @torch.no_grad()
    def run(self, inputs: Sequence[Any]) -> list[Any]:
        self._copy_in(inputs)
        self.graph.replay()
        if not self._copies_results:
            return [output.detach() if isinstance(output, torch.Tensor) else output for output in self._outputs]
        # Whole storages are copied, so that results which alias each other still do.
        copies: dict[int, torch.UntypedStorage] = {}
        results = [_copy_out(output, copies) for output in self._outputs]
        if self._outdates_results and _runtime.is_checking():
            self._outdate_last_results(copies.values())
        return results

    def _copy_in(self, inputs: Sequence[Any]) -> None:
        moved = {
            index: inputs[index] for index, it in self._buffers.items() if it.data_ptr() != inputs[index].data_ptr()
        }
        if self._borrows_buffers:  # One argument may now be what another was at the capture.
            borrowed = {buffer.untyped_storage().data_ptr() for buffer in self._buffers.values()}
            for index, value in moved.items():
                if value.untyped_storage().data_ptr() in borrowed:
                    moved[index] = value.clone()
        for index, value in moved.items():
            _copy(self._buffers[index], value)

    def _outdate_last_results(self, new: Iterable[torch.UntypedStorage]) -> None:
        """Upstream returns the graph's own memory by default, so this call would have overwritten them."""
        for address, generation in self._last_results:
            _runtime.mark_outdated(address, generation)
        self._last_results = [(it.data_ptr(), _runtime.generation_of(it.data_ptr())) for it in new]


def _with_lazy_bits(tensor: torch.Tensor, model: torch.Tensor) -> torch.Tensor:
    tensor = tensor.conj() if model.is_conj() else tensor
    return torch.ops.aten._neg_view(tensor) if model.is_neg() else tensor


@torch.inference_mode(False)  # So that a graph captured in inference mode can also run outside it.
@torch.no_grad()
def buffer_like(tensor: torch.Tensor, offset: int) -> torch.Tensor:
    """With the same strides, since the graph's views were traced for them."""
    memory = tensor.new_empty(offset + extent_in_bytes(tensor) // tensor.element_size())
    return _with_lazy_bits(memory.as_strided(tensor.shape, tensor.stride(), offset), tensor)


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
    return _with_lazy_bits(copy, output)
