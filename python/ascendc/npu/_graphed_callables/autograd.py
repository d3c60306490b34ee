"""One call of a graphed callable as a node of the caller's autograd graph."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ascendc._errors import GraphError
from ascendc.npu._graphed_callables import internals, portability
from ascendc.npu._graphed_callables.capture import Capture
from ascendc.npu.graphs import is_current_stream_capturing

GradOutputs = Sequence[torch.Tensor | None]
_State = list[tuple[Callable[[torch.Tensor], object], torch.Tensor]]  # Setters, each with the value to set.


class Call:
    """The backward pass is a replay when that is correct. Otherwise it reruns the function, as a checkpoint does."""

    def __init__(
        self,
        capture: Capture,
        arguments: Sequence[torch.Tensor],
        state_change: Callable[[], str | None],
        before_backward_replay: Callable[[], None],
    ) -> None:
        self.capture, self._arguments = capture, list(arguments)
        self._state_change, self._before_backward_replay = state_change, before_backward_replay
        self._token = object()  # The capture holds this and not `self`, so that it keeps none of the call's tensors.
        self._autocast = torch.is_autocast_enabled("npu"), torch.get_autocast_dtype("npu")
        self._finished_outputs: set[int] = set()  # Those that had a backward pass without retain_graph.

    def forward(self) -> list[torch.Tensor]:
        capture, arguments = self.capture, list(self._arguments)
        # Keep the old values of all that the call changes, in case the backward pass has to rerun the function.
        for position in capture.mutated:
            self._arguments[position] = arguments[position].clone()
        self._before_call = _save_state(capture.written_memory, capture.generators)
        outputs = capture.forward(arguments, self._token)
        self._versions = {id(tensor): internals.version(tensor) for tensor in (*capture.tensors, *self._arguments)}
        return outputs

    def backward(self, grad_outputs: GradOutputs, needs_grad: Sequence[bool]) -> dict[int, torch.Tensor]:
        """Returns gradients by the positions of their inputs."""
        dependencies = self.capture.dependencies
        used = {index for index, gradient in enumerate(grad_outputs) if gradient is not None}
        wanted = {position for index in used for position in dependencies[index] if needs_grad[position]}
        if not wanted:
            return {}
        if used & self._finished_outputs:
            raise GraphError(
                "Trying to backward through a graphed callable a second time. Give the first backward pass "
                "retain_graph=True."
            )
        self._check_unchanged(self.capture.read_by_backward)
        found = self._replay_backward(grad_outputs, wanted)
        if found is None:
            found = self._recompute_backward(grad_outputs, sorted(wanted))
        if not internals.backward_retains_graph():
            self._finished_outputs |= used
            if all(index in self._finished_outputs for index, inputs in enumerate(dependencies) if inputs):
                self._arguments, self._before_call = [], []
        return found

    def _replay_backward(self, grad_outputs: GradOutputs, wanted: set[int]) -> dict[int, torch.Tensor] | None:
        """Returns None if a replay cannot give the right gradients."""
        capture = self.capture
        with capture.lock:
            is_transformed = internals.is_transformed() or any(map(internals.is_batched, grad_outputs))
            if torch.is_grad_enabled() or is_transformed or is_current_stream_capturing():
                portability.warn("This backward pass runs ungraphed. A card can only replay it, with no create_graph.")
                return None
            if capture.activations_owner is not self._token:
                portability.warn(
                    "A later call or an earlier backward pass has used up this call's activations. They are computed "
                    "again here, but a card would give wrong gradients. Run one backward pass after each call."
                )
                return None
            self._before_backward_replay()
            found = capture.backward(grad_outputs, wanted)
        # The replay used zeros for an output that has no gradient. That is wrong only if one met an infinity.
        pairs = zip(grad_outputs, capture.dependencies, strict=True)
        has_unused = any(gradient is None and inputs for gradient, inputs in pairs)
        if has_unused and found and not torch.stack([each.isfinite().all() for each in found.values()]).all():
            return None
        return found

    def _recompute_backward(self, grad_outputs: GradOutputs, wanted: list[int]) -> dict[int, torch.Tensor]:
        capture, create_graph = self.capture, torch.is_grad_enabled()
        self._check_unchanged([*capture.unwritten, *self._arguments])
        if reason := self._state_change():
            raise GraphError(
                f"This backward pass has to repeat its call of a graphed callable, and cannot, because {reason}. Make "
                "that change after the backward pass."
            )
        with contextlib.ExitStack() as undo:
            # Rewind the written tensors and the generators. Afterwards, restore those and the norms' statistics.
            undo.callback(torch.autograd.graph.increment_version, capture.written)
            undo.callback(_restore, _save_state([*capture.written_memory, *capture.statistics], capture.generators))
            _restore(self._before_call)
            with torch.enable_grad(), torch.autocast("npu", self._autocast[1], self._autocast[0], cache_enabled=False):
                arguments = [
                    (argument if create_graph else argument.detach().requires_grad_(argument.requires_grad)).clone()
                    for argument in self._arguments
                ]
                # An argument may itself depend on the parameters, and the caller's backward pass covers that path. So
                # stop gradients at the arguments for this pass, but not for a later pass through its results.
                for argument in arguments:
                    if argument.grad_fn is not None:
                        undo.enter_context(argument.grad_fn.register_hook(lambda *_: (None,)))
                outputs = capture.results.new_tensors(capture.function(arguments))
            inputs = [*arguments, *capture.leaves]
            wanted = [position for position in wanted if inputs[position].requires_grad]
            pairs = zip(outputs, grad_outputs, strict=True)
            used = [(output, gradient) for output, gradient in pairs if gradient is not None and output.requires_grad]
            found = internals.gradients(
                [output for output, _ in used],
                [inputs[position] for position in wanted],
                [gradient for _, gradient in used],
                create_graph=create_graph,
            )
        return {position: gradient for position, gradient in zip(wanted, found, strict=True) if gradient is not None}

    def _check_unchanged(self, tensors: Sequence[torch.Tensor]) -> None:
        if any(internals.version(tensor) != self._versions[id(tensor)] for tensor in tensors):
            raise GraphError(
                "A tensor that this backward pass needs has been modified by an inplace operation since the graphed "
                "callable used it. Change it after the backward pass, or change a clone."
            )


class Replay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: Call, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        ctx.call, outputs, needs_grad = call, call.forward(), ctx.needs_input_grad[1:]
        ctx.set_materialize_grads(False)
        pairs = zip(outputs, call.capture.dependencies, strict=True)
        ctx.mark_non_differentiable(*(out for out, used in pairs if not any(needs_grad[position] for position in used)))
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *grad_outputs: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        needs_grad = ctx.needs_input_grad[1:]
        found = ctx.call.backward(grad_outputs, needs_grad)
        return None, *map(found.get, range(len(needs_grad)))


def _save_state(memories: Sequence[torch.Tensor], generators: Sequence[torch.Generator]) -> _State:
    contents: _State = [(memory.copy_, memory.clone()) for memory in memories]
    return contents + [(generator.set_state, generator.get_state()) for generator in generators]


def _restore(state: _State) -> None:
    for set_value, value in state:
        set_value(value)
