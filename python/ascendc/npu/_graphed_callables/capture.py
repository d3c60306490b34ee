"""The graphs of one callable in one grad mode, with the copying in and out that makes a replay behave like a call."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ascendc._tensors import span, spans_overlap
from ascendc.npu._graphed_callables import internals
from ascendc.npu._graphed_callables.internals import storage_key
from ascendc.npu._graphed_callables.results import Results, unique
from ascendc.npu._graphed_callables.state import memory_of
from ascendc.npu._graphed_callables.warm_up import Effects
from ascendc.npu.graphs import NPUGraph, graph
from ascendc.npu.streams import current_stream


class Capture:
    """Inputs are numbered as the arguments followed by `leaves`, and outputs as the new tensors among the results."""

    def __init__(
        self, function: Callable[[Sequence[torch.Tensor]], Any], samples: Sequence[torch.Tensor], effects: Effects
    ) -> None:
        self.function, self.generators = function, effects.generators
        self._subclasses = list(map(_subclass_of, samples))
        self.lock = threading.RLock()
        self.activations_owner: object = None  # Identifies the call whose activations are in the graphs' memory.
        self._forward_graph, self._backward_graph = NPUGraph(), NPUGraph()
        with torch.inference_mode(False):  # Calls outside inference mode must be able to fill the buffers too.
            self._buffers = [sample.detach().clone() for sample in samples]
        arguments = [
            buffer.detach().requires_grad_(sample.requires_grad)
            for buffer, sample in zip(self._buffers, samples, strict=True)
        ]
        with graph(self._forward_graph, stream=current_stream()):
            result = function(arguments)

        self.external = external = list(effects.external.values())
        self.results = Results(result, [*arguments, *external])
        outputs = self.results.new_tensors(result)
        self._outputs = [output.detach() for output in outputs]
        self._capture_backward(arguments, outputs)

        def external_in(keys: set[internals.StorageKey]) -> list[torch.Tensor]:
            return [tensor for tensor in external if storage_key(tensor) in keys]

        self.tensors = unique([*external, *self.leaves])  # All that the graphs use, except the arguments.
        other_leaves = self.tensors[len(external) :]
        self.written = list({storage_key(tensor): tensor for tensor in external_in(effects.written)}.values())
        self.written_memory = list(map(memory_of, self.written))
        self.statistics = list(map(memory_of, external_in(effects.statistics)))
        self.read_by_backward = external_in(effects.read_by_backward) + other_leaves
        self.unwritten = [tensor for tensor in external if storage_key(tensor) not in effects.written] + other_leaves
        self.mutated = sorted(effects.mutated_arguments)
        self._perhaps_mutated = sorted(self._arguments_of_direct_launches() - effects.mutated_arguments)

    def _capture_backward(self, arguments: list[torch.Tensor], outputs: list[torch.Tensor]) -> None:
        leaves_by_output = [internals.leaves_of(output) for output in outputs]
        inputs = unique([*arguments, *(leaf for leaves in leaves_by_output for leaf in leaves)])
        positions = {id(tensor): position for position, tensor in enumerate(inputs)}
        self.leaves = inputs[len(arguments) :]  # Parameters, and any other tensors that require grad.
        # For each output, the inputs that its gradient flows to.
        self.dependencies = [{positions[id(leaf)] for leaf in leaves} for leaves in leaves_by_output]
        self._grad_outputs = {index: torch.empty_like(out) for index, out in enumerate(outputs) if out.requires_grad}
        if self._grad_outputs:
            wanted = sorted(set[int]().union(*self.dependencies))
            with graph(self._backward_graph, self._forward_graph.pool(), current_stream()):
                found = internals.gradients(
                    [outputs[index] for index in self._grad_outputs],
                    [inputs[position] for position in wanted],
                    list(self._grad_outputs.values()),
                )
            self._gradients = dict(zip(wanted, found, strict=True))

    def _arguments_of_direct_launches(self) -> set[int]:
        """A kernel launched outside an op has no schema, and may write for some inputs but not for the samples."""
        nodes = [node for node in self._forward_graph._nodes() if node.blocks and not node.op_name]
        addresses = {operand.address for node in nodes for operand in node.operands}
        spans = enumerate(map(span, self._buffers))
        return {position for position, memory in spans if any(address in memory for address in addresses)}

    def changed_op(self) -> str | None:
        """Names an op that has been declared again since the graphs captured it, if there is one."""
        return self._forward_graph._ops.changed or self._backward_graph._ops.changed

    def accepts(self, arguments: Sequence[torch.Tensor]) -> bool:
        """Whether running on copies of the arguments, as a replay does, equals running on the arguments themselves."""
        if list(map(_subclass_of, arguments)) != self._subclasses:
            return False
        if self.results.aliases_existing and any(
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
        """Replays the forward graph, and returns copies of the outputs. Grad must be disabled."""
        with self.lock:
            for buffer, given in zip(self._buffers, arguments, strict=True):
                buffer.copy_(given)
            self.activations_owner = call
            self._forward_graph.replay()
            for position in self.mutated:
                arguments[position].copy_(self._buffers[position])
            for position in self._perhaps_mutated:
                if 0 not in arguments[position].stride():  # torch refuses to write to an expanded tensor.
                    arguments[position].data.copy_(self._buffers[position])
            if self.written:
                torch.autograd.graph.increment_version(self.written)
            return [output.clone() for output in self._outputs]

    def backward(self, grad_outputs: Sequence[torch.Tensor | None], wanted: set[int]) -> dict[int, torch.Tensor]:
        """Replays the backward graph, which consumes the activations. Returns the wanted inputs' gradients."""
        for index, buffer in self._grad_outputs.items():
            gradient = grad_outputs[index]
            buffer.zero_() if gradient is None else buffer.copy_(gradient)
        self.activations_owner = None
        self._backward_graph.replay()
        # Return copies, because autograd may keep a gradient as `.grad`, which the next replay would overwrite.
        return {position: found.clone() for position in wanted if (found := self._gradients[position]) is not None}


def _subclass_of(tensor: torch.Tensor) -> type | None:
    """A tensor subclass may change what ops do. Parameter does not, so it counts as a plain tensor."""
    return None if type(tensor) in (torch.Tensor, torch.nn.Parameter) else type(tensor)
