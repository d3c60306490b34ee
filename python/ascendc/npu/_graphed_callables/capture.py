"""The graphs of one callable in one grad mode, with the copying in and out that makes a replay behave like a call."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ascendc._tensors import span, spans_overlap
from ascendc.npu._graphed_callables import internals
from ascendc.npu._graphed_callables.internals import storage_key
from ascendc.npu._graphed_callables.results import Results, gradients, unique
from ascendc.npu._graphed_callables.state import memory_of
from ascendc.npu._graphed_callables.warm_up import Effects
from ascendc.npu.graphs import NPUGraph, graph
from ascendc.npu.streams import current_stream


class Capture:
    def __init__(
        self, function: Callable[[Sequence[torch.Tensor]], Any], samples: Sequence[torch.Tensor], effects: Effects
    ) -> None:
        self.function, self.generators = function, effects.generators
        self._subclasses = list(map(_subclass_of, samples))
        self.lock = threading.RLock()
        self.activations_of: object = None  # The call whose backward pass the backward graph would run.
        self.forward_graph, self._backward_graph = NPUGraph(), NPUGraph()
        with torch.inference_mode(False):  # So that they can be filled outside it too.
            self._buffers = [sample.detach().clone() for sample in samples]
        arguments = [
            buffer.detach().requires_grad_(sample.requires_grad)
            for buffer, sample in zip(self._buffers, samples, strict=True)
        ]
        with graph(self.forward_graph, stream=current_stream()):
            result = function(arguments)

        outside = list(effects.tensors.values())
        self.results = Results(result, [*arguments, *outside])
        outputs = self.results.new_tensors(result)
        self._outputs = [output.detach() for output in outputs]
        self._capture_backward(arguments, outputs)

        self.tensors = unique([*outside, *self.leaves])  # All that the graphs use, but for the arguments.
        self.outside = outside
        changed = [tensor for tensor in outside if storage_key(tensor) in effects.written]
        self.written = list({storage_key(tensor): tensor for tensor in changed}.values())
        self.written_memory = [memory_of(tensor) for tensor in self.written]
        self.statistics = [memory_of(tensor) for tensor in outside if storage_key(tensor) in effects.statistics]
        self.is_read_by_backward = [storage_key(tensor) in effects.read_by_backward for tensor in outside]
        self.is_read_by_backward += [True] * (len(self.tensors) - len(outside))
        self.is_written = [storage_key(tensor) in effects.written for tensor in outside]
        self.is_written += [False] * (len(self.tensors) - len(outside))
        self.mutated = sorted(effects.mutated_arguments)
        self._perhaps_mutated = sorted(self._arguments_of_bare_launches() - effects.mutated_arguments)

    def _capture_backward(self, arguments: list[torch.Tensor], outputs: list[torch.Tensor]) -> None:
        behind = [internals.leaves_behind(output) for output in outputs]
        inputs = unique([*arguments, *(leaf for leaves in behind for leaf in leaves)])
        positions = {id(tensor): position for position, tensor in enumerate(inputs)}
        self.leaves = inputs[len(arguments) :]  # Parameters, and whatever else requires grad.
        self.inputs_behind = [{positions[id(leaf)] for leaf in leaves} for leaves in behind]
        self._seeds = {index: torch.empty_like(output) for index, output in enumerate(outputs) if output.requires_grad}
        if self._seeds:
            wanted = sorted(set[int]().union(*self.inputs_behind))
            with graph(self._backward_graph, self.forward_graph.pool(), current_stream()):
                found = gradients(
                    [outputs[index] for index in self._seeds],
                    [inputs[position] for position in wanted],
                    list(self._seeds.values()),
                )
            self._gradients = dict(zip(wanted, found, strict=True))

    def _arguments_of_bare_launches(self) -> set[int]:
        """A kernel that is launched outside an op has no schema, and may write only for other data than the samples."""
        nodes = [node for node in self.forward_graph._nodes() if node.blocks and not node.op_name]
        addresses = {operand.address for node in nodes for operand in node.operands}
        spans = enumerate(map(span, self._buffers))
        return {position for position, memory in spans if any(address in memory for address in addresses)}

    def changed_op(self) -> str | None:
        """One that has been declared again since the graphs captured it."""
        return self.forward_graph._ops.changed or self._backward_graph._ops.changed

    def suits(self, arguments: Sequence[torch.Tensor]) -> bool:
        """Whether copies of the arguments behave as they would themselves."""
        if list(map(_subclass_of, arguments)) != self._subclasses:
            return False
        if self.results.aliases_older and any(
            given.stride() != buffer.stride() for given, buffer in zip(arguments, self._buffers, strict=True)
        ):
            return False
        if not (self.mutated or self.written or self.statistics):
            return True
        for position, given in enumerate(arguments):
            others = [*self.written, *self.statistics]
            if position in self.mutated:
                others = [*self.tensors, *arguments[:position], *arguments[position + 1 :]]
            if any(spans_overlap(given, other) for other in others):
                return False
        return True

    def forward(self, arguments: Sequence[torch.Tensor], call: object = None) -> list[torch.Tensor]:
        """Call it with grad disabled. Returns the new tensors among the results."""
        with self.lock:
            for buffer, given in zip(self._buffers, arguments, strict=True):
                buffer.copy_(given)
            self.activations_of = call
            self.forward_graph.replay()
            for position in self.mutated:
                arguments[position].copy_(self._buffers[position])
            for position in self._perhaps_mutated:
                if 0 not in arguments[position].stride():
                    arguments[position].data.copy_(self._buffers[position])
            if self.written:
                torch.autograd.graph.increment_version(self.written)
            return [output.clone() for output in self._outputs]

    def backward(self, seeds: Sequence[torch.Tensor | None], wanted: set[int]) -> dict[int, torch.Tensor]:
        """It uses up the activations."""
        for index, buffer in self._seeds.items():
            seed = seeds[index]
            buffer.zero_() if seed is None else buffer.copy_(seed)
        self.activations_of = None
        self._backward_graph.replay()
        # Copies, because autograd may keep a gradient as `.grad`, and the next replay would overwrite that.
        return {position: found.clone() for position in wanted if (found := self._gradients[position]) is not None}


def _subclass_of(tensor: torch.Tensor) -> type | None:
    """One may change what ops do, unlike a parameter."""
    return None if type(tensor) in (torch.Tensor, torch.nn.Parameter) else type(tensor)
