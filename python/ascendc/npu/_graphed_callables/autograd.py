"""One call of a graphed callable as a node of the caller's autograd graph."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from ascendc._errors import GraphError
from ascendc.npu._graphed_callables import card, internals
from ascendc.npu._graphed_callables.capture import Capture
from ascendc.npu._graphed_callables.results import gradients
from ascendc.npu.graphs import is_current_stream_capturing

Seeds = Sequence[torch.Tensor | None]


class Call:
    """Its backward pass is a replay where that is right. Otherwise it runs the function again, as a checkpoint does."""

    def __init__(
        self,
        capture: Capture,
        arguments: Sequence[torch.Tensor],
        reason_not_to_replay: Callable[[], str | None],
        before_backward: Callable[[], None],
    ) -> None:
        self.capture, self._arguments = capture, list(arguments)
        self._reason_not_to_replay, self._before_backward = reason_not_to_replay, before_backward
        self._identity = object()  # The capture holds this, and so none of the call's tensors.
        self._autocast = torch.is_autocast_enabled("npu"), torch.get_autocast_dtype("npu")
        self._finished_outputs: set[int] = set()

    def run(self) -> Sequence[torch.Tensor]:
        return _Replay.apply(self, *self._arguments, *self.capture.leaves)

    def forward(self) -> list[torch.Tensor]:
        capture, arguments = self.capture, list(self._arguments)
        for position in capture.mutated:
            self._arguments[position] = arguments[position].clone()
        self._memory_before = [memory.clone() for memory in capture.written_memory]
        self._random_before = [generator.get_state() for generator in capture.generators]
        outputs = capture.forward(arguments, self._identity)
        self._versions = self._present_versions()
        return outputs

    def backward(self, seeds: Seeds, needs_gradient: Sequence[bool]) -> dict[int, torch.Tensor]:
        capture = self.capture
        used = {index for index, seed in enumerate(seeds) if seed is not None}
        wanted = {position for index in used for position in capture.inputs_behind[index] if needs_gradient[position]}
        if not wanted:
            return {}
        if used & self._finished_outputs:
            raise GraphError(
                "Trying to backward through a graphed callable a second time. Give the first backward pass "
                "retain_graph=True."
            )
        self._check_unchanged(capture.is_read_by_backward)
        found = self._replayed(seeds, wanted)
        if found is None:
            found = self._recomputed(seeds, sorted(wanted))
        if not internals.backward_retains_graph():
            self._finished_outputs |= used
            if all(index in self._finished_outputs for index, behind in enumerate(capture.inputs_behind) if behind):
                self._arguments, self._memory_before = [], []
        return found

    def _replayed(self, seeds: Seeds, wanted: set[int]) -> dict[int, torch.Tensor] | None:
        capture = self.capture
        with capture.lock:
            is_transformed = internals.is_transformed() or any(map(internals.is_batched, seeds))
            if torch.is_grad_enabled() or is_transformed or is_current_stream_capturing():
                card.note("This backward pass runs ungraphed. A card can only replay it, with no create_graph.")
                return None
            if capture.activations_of is not self._identity:
                card.note(
                    "A later call or an earlier backward pass has used up this call's activations. They are computed "
                    "again here, but a card would give wrong gradients. Run one backward pass after each call."
                )
                return None
            self._before_backward()
            found = capture.backward(seeds, wanted)
        # A result that the loss does not use got zeros, which do harm only where they meet an infinity.
        has_unused = any(seed is None and behind for seed, behind in zip(seeds, capture.inputs_behind, strict=True))
        if has_unused and found and not torch.stack([each.isfinite().all() for each in found.values()]).all():
            return None
        return found

    def _recomputed(self, seeds: Seeds, wanted: list[int]) -> dict[int, torch.Tensor]:
        capture, create_graph = self.capture, torch.is_grad_enabled()
        self._check_unchanged([not is_written for is_written in capture.is_written] + [True] * len(self._arguments))
        if reason := self._reason_not_to_replay():
            raise GraphError(
                f"This backward pass has to repeat its call of a graphed callable, and cannot, because {reason}. Make "
                "that change after the backward pass."
            )
        gate = _Gate()
        with self._state_as_before():
            with torch.enable_grad(), torch.autocast("npu", self._autocast[1], self._autocast[0], cache_enabled=False):
                arguments = [
                    gate.copy(argument if create_graph else argument.detach().requires_grad_(argument.requires_grad))
                    for argument in self._arguments
                ]
                outputs = capture.results.new_tensors(capture.function(arguments))
            inputs = [*arguments, *capture.leaves]
            wanted = [position for position in wanted if inputs[position].requires_grad]
            pairs = [(out, seed) for out, seed in zip(outputs, seeds, strict=True) if seed is not None]
            pairs = [(out, seed) for out, seed in pairs if out.requires_grad]
            found = gradients(
                [output for output, _ in pairs],
                [inputs[position] for position in wanted],
                [seed for _, seed in pairs],
                create_graph=create_graph,
            )
        gate.is_open = True
        return {position: each for position, each in zip(wanted, found, strict=True) if each is not None}

    @contextlib.contextmanager
    def _state_as_before(self) -> Iterator[None]:
        capture = self.capture
        memories = [*capture.written_memory, *capture.statistics]
        memory_now = [memory.clone() for memory in memories]
        random_now = [generator.get_state() for generator in capture.generators]

        def put(contents: Sequence[torch.Tensor], states: Sequence[Any]) -> None:
            for memory, content in zip(memories, contents, strict=False):
                memory.copy_(content)
            for generator, state in zip(capture.generators, states, strict=True):
                generator.set_state(state)

        put(self._memory_before, self._random_before)
        try:
            yield
        finally:
            put(memory_now, random_now)
            torch.autograd.graph.increment_version(capture.written)

    def _present_versions(self) -> list[int]:
        return list(map(internals.version, (*self.capture.tensors, *self._arguments)))

    def _check_unchanged(self, matters: Sequence[bool]) -> None:
        versions = self._present_versions()
        if versions != self._versions and any(
            is_needed and old != new for is_needed, old, new in zip(matters, self._versions, versions, strict=False)
        ):
            raise GraphError(
                "A tensor that this backward pass needs has been modified by an inplace operation since the graphed "
                "callable used it. Change it after the backward pass, or change a clone."
            )


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: Call, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        ctx.call, outputs, needs_gradient = call, call.forward(), ctx.needs_input_grad[1:]
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(
            *(
                output
                for output, behind in zip(outputs, call.capture.inputs_behind, strict=True)
                if not any(needs_gradient[position] for position in behind)
            )
        )
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *seeds: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        needs_gradient = ctx.needs_input_grad[1:]
        found = ctx.call.backward(seeds, needs_gradient)
        return None, *map(found.get, range(len(needs_gradient)))


class _Gate:
    """Passes gradients on only once it is open.

    An argument may itself come from the parameters, and the caller's backward pass already covers that path.
    """

    is_open = False

    def copy(self, tensor: torch.Tensor) -> torch.Tensor:
        return _GatedCopy.apply(self, tensor)


class _GatedCopy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gate: _Gate, tensor: torch.Tensor) -> torch.Tensor:
        ctx.gate = gate
        return tensor.clone()

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[None, torch.Tensor | None]:
        return None, gradient if ctx.gate.is_open else None
