"""One capture of a program, with the copying in and out that makes a replay behave like a call."""

import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from ascendc import _runtime, npu
from ascendc._tensors import extent_in_bytes, is_on_npu
from ascendc.backends._options import Options
from ascendc.backends._program import Signature
from ascendc.backends._workspace import Workspace
from ascendc.npu.streams import _capture_stream


class Capture:
    """An `NPUGraph` of `forward` for one set of shapes and addresses, and the buffers that it reads."""

    def __init__(
        self,
        forward: Callable[..., Any],
        signature: Signature,
        options: Options,
        inputs: Sequence[Any],
        workspace: Workspace,
    ) -> None:
        on_npu = [index for index, value in enumerate(inputs) if is_on_npu(value)]
        used = [index for index in on_npu if index not in signature.unused_inputs]
        stream = _capture_stream(inputs[used[0]].device if used else signature.device)
        self.device = stream.device
        in_place = {*signature.static_inputs, *signature.mutated_inputs}.intersection(used)
        self._storages_in_place = {index: weakref.ref(inputs[index].untyped_storage()) for index in in_place}
        self._addressed = set(signature.addressed_inputs)

        # Autograd keeps a training graph's inputs and results, so those are never reused.
        self._adopts_inputs = signature.is_inference and not options.clone_input
        self._copies_results = options.clone_output is not False or not signature.is_inference
        self._marks_stale_results = options.clone_output is None and signature.is_inference
        self._last_results: list[tuple[int, int]] = []  # Addresses and allocation generations, for the checker.

        copied = [index for index in used if index not in in_place]
        adopted = _with_own_storage(inputs, copied) - self._addressed if self._adopts_inputs else set()
        self._buffers = {index: inputs[index].detach() for index in adopted}
        own = {index: inputs[index] for index in copied if index not in adopted}
        self._buffers |= self._make_buffers(own, signature.reads_storage_offsets, workspace, stream.device)

        self.graph = npu.NPUGraph()
        with torch.no_grad(), npu.stream(stream), workspace.measure_capture(stream.device):
            self.graph.capture_begin(workspace.pool, options.capture_error_mode or "thread_local")
            try:
                self._outputs = forward(*(self._buffers.get(index, value) for index, value in enumerate(inputs)))
            except BaseException:
                self.graph.reset()
                raise
            self.graph.capture_end()
        if self._copies_results and options.use_graph_pool is None:  # Graphs in a user's pool may keep theirs.
            self._release_results()

    def freed_inputs(self) -> list[int]:
        """Returns the inputs that the graph uses in place and that the caller has since freed."""
        return [index for index, storage in self._storages_in_place.items() if storage() is None]

    @torch.no_grad()
    def run(self, inputs: Sequence[Any]) -> list[Any]:
        self._copy_in(inputs)
        self.graph.replay()
        if not self._copies_results:
            return [output.detach() if isinstance(output, torch.Tensor) else output for output in self._outputs]
        # Whole storages are copied, so that results which alias each other still do.
        results, copies = _replace_storages(self._outputs, torch.UntypedStorage.clone)
        if self._marks_stale_results and _runtime.is_checking():
            self._mark_last_results_stale(copies)
        return results

    @torch.inference_mode(False)  # So that a graph captured in inference mode can also run outside it.
    def _make_buffers(
        self, tensors: dict[int, torch.Tensor], keeps_offsets: bool, workspace: Workspace, device: torch.device
    ) -> dict[int, torch.Tensor]:
        """Each buffer has the strides of its input, because the graph's views were traced for those strides."""
        offsets = {index: int(tensor.storage_offset()) if keeps_offsets else 0 for index, tensor in tensors.items()}
        sizes = [
            tensor.untyped_storage().nbytes()
            if index in self._addressed
            else offsets[index] * tensor.element_size() + extent_in_bytes(tensor)
            for index, tensor in tensors.items()
        ]
        storages = zip(tensors, workspace.input_storages(sizes, device), strict=True)
        return {index: _view_like(storage, tensors[index], offsets[index]) for index, storage in storages}

    def _release_results(self) -> None:
        """Lets the next shape's graph reuse the results' memory, since results are copied out right after a replay."""
        originals = []

        def unowned(storage: torch.UntypedStorage) -> torch.UntypedStorage:
            originals.append(weakref.ref(storage))
            construct: Any = torch._C._construct_storage_from_data_pointer
            is_on_device = storage.device == self.device
            return construct(storage.data_ptr(), storage.device, storage.nbytes()) if is_on_device else storage

        self._outputs, _ = _replace_storages(self._outputs, unowned)
        # The graph keeps only its pool mapped. A result with another owner, such as a constant, may lie outside it.
        self._shared_results = [original() for original in originals]

    def _copy_in(self, inputs: Sequence[Any]) -> None:
        moved = {
            index: inputs[index]
            for index, buffer in self._buffers.items()
            if buffer.data_ptr() != inputs[index].data_ptr()
        }
        if self._adopts_inputs:  # An argument may be another argument's buffer, which is about to change.
            adopted = {buffer.untyped_storage().data_ptr() for buffer in self._buffers.values()}
            for index, value in moved.items():
                if value.untyped_storage().data_ptr() in adopted:
                    moved[index] = value.clone()
        for index, value in moved.items():
            if index in self._addressed:
                self._buffers[index].untyped_storage().copy_(inputs[index].untyped_storage())
            else:
                _copy(self._buffers[index], value)

    def _mark_last_results_stale(self, new: Iterable[torch.UntypedStorage]) -> None:
        """Tells the checker that on a card, which returns the graph's own memory, this call would overwrite them."""
        for address, generation in self._last_results:
            _runtime.mark_outdated(address, generation)
        self._last_results = [(storage.data_ptr(), _runtime.generation_of(storage.data_ptr())) for storage in new]


def _with_own_storage(inputs: Sequence[Any], candidates: Iterable[int]) -> set[int]:
    """Returns the candidates that share their storage with no other input, and so are safe to overwrite."""
    starts = [value.untyped_storage().data_ptr() if is_on_npu(value) else None for value in inputs]
    return {index for index in candidates if starts.count(starts[index]) == 1}


def _view_like(storage: torch.UntypedStorage, template: torch.Tensor, offset: int) -> torch.Tensor:
    tensor = template.new_empty(0).set_(storage, offset, template.shape, template.stride())
    tensor = tensor.conj() if template.is_conj() else tensor
    return torch.ops.aten._neg_view(tensor) if template.is_neg() else tensor


def _copy(buffer: torch.Tensor, source: torch.Tensor) -> None:
    if 0 in buffer.stride():  # copy_ refuses to write one element twice.
        once = tuple(slice(1) if stride == 0 else slice(None) for stride in buffer.stride())
        buffer, source = buffer[once], source[once]
    buffer.copy_(source)


def _replace_storages(
    values: Sequence[Any], replace: Callable[[torch.UntypedStorage], torch.UntypedStorage]
) -> tuple[list[Any], Iterable[torch.UntypedStorage]]:
    """Returns the values over new storages, and those storages. Tensors that shared a storage still do."""
    replaced: dict[int, torch.UntypedStorage] = {}
    results = list(values)
    for position, value in enumerate(values):
        if isinstance(value, torch.Tensor):
            storage = value.untyped_storage()
            if id(storage) not in replaced:
                replaced[id(storage)] = replace(storage)
            results[position] = _view_like(replaced[id(storage)], value, int(value.storage_offset()))
    return results, replaced.values()
