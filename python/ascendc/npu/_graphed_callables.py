"""`make_graphed_callables`: functions and modules whose forward and backward passes are graph replays."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ascendc._errors import GraphError
from ascendc._tensors import spans_overlap
from ascendc.npu.graphs import NPUGraph, Pool, graph, graph_pool_handle
from ascendc.npu.streams import _capture_stream, stream


def make_graphed_callables(
    callables: Any,
    sample_args: tuple[Any, ...],
    num_warmup_iters: int = 3,
    allow_unused_input: bool = False,
    pool: Pool | None = None,
) -> Any:
    """Graphs one callable with its tuple of sample arguments, or a tuple of each, in the order that they will run.

    The samples become the graph's inputs, so later arguments overwrite them. Results are overwritten by the next call.
    A module is changed in place and returned; it runs ungraphed whenever `training` differs from what it is now.
    """
    if torch.is_autocast_enabled("npu") and torch.is_autocast_cache_enabled():
        raise GraphError("make_graphed_callables does not support the autocast cache. Pass cache_enabled=False.")
    is_single = not isinstance(callables, tuple)
    if is_single:
        callables, sample_args = (callables,), (sample_args,)
    if len(callables) != len(sample_args):
        raise GraphError(f"There are {len(callables)} callables but {len(sample_args)} tuples of sample arguments.")
    graphed = [_Graphed(*pair, allow_unused_input) for pair in zip(callables, _apart(sample_args), strict=True)]

    for each in graphed:
        with stream(each.stream):
            for _ in range(num_warmup_iters):
                each.warm_up()
    # One pool is safe only if the graphs are captured in the order in which they will replay.
    pool = graph_pool_handle() if pool is None else pool
    for each in graphed:
        each.capture_forward(pool)
    for each in reversed(graphed):
        each.capture_backward(pool)
    results = tuple(each.install() for each in graphed)
    return results[0] if is_single else results


class _Graphed:
    def __init__(self, function: Callable[..., Any], samples: Sequence[Any], allow_unused_input: bool) -> None:
        if not isinstance(samples, tuple | list):
            raise GraphError(f"sample_args must be a tuple of arguments, but got {type(samples).__name__}.")
        self.function, self.samples, self.allow_unused_input = function, samples, allow_unused_input
        self.arguments, self.structure = pytree.tree_flatten(tuple(samples))
        self.awaiting_backward: object = None  # Names the call whose activations the pool holds.
        for leaf in self.arguments:
            if not isinstance(leaf, torch.Tensor):
                raise GraphError(f"sample_args may hold only Tensors, but one is {leaf!r}. Bind it in the callable.")
            if leaf.device.type != "npu":
                raise GraphError(f"sample_args must be on the npu, but one is on {leaf.device}. Move it with .npu().")
        self.parameters = _parameters_of(function) if isinstance(function, torch.nn.Module) else []
        devices = {tensor.device for tensor in (*self.arguments, *self.parameters) if tensor.device.type == "npu"}
        if len(devices) > 1:
            raise GraphError(
                f"A graph covers one device, but these samples and parameters are on {sorted(map(str, devices))}. "
                "Graph each device's part by itself."
            )
        self.stream = _capture_stream(*devices)
        self.forward_graph, self.backward_graph = NPUGraph(), NPUGraph()

    def warm_up(self) -> None:
        if outputs := _differentiable(pytree.tree_leaves(self.function(*self.samples))):
            self._gradients(outputs, [torch.zeros_like(output) for output in outputs])

    def capture_forward(self, pool: Pool) -> None:
        with graph(self.forward_graph, pool, self.stream):
            self.outputs, self.output_structure = pytree.tree_flatten(self.function(*self.samples))

    def capture_backward(self, pool: Pool) -> None:
        self.is_differentiable = [bool(_differentiable([output])) for output in self.outputs]
        outputs = _differentiable(self.outputs)
        self.output_gradients = [torch.empty_like(output) for output in outputs]
        if outputs:
            with graph(self.backward_graph, pool, self.stream):
                self.input_gradients = self._gradients(outputs, self.output_gradients)
        self.outputs = _detached(self.outputs)

    def _gradients(self, outputs: list[torch.Tensor], seeds: list[torch.Tensor]) -> list[torch.Tensor | None]:
        inputs = [*self.arguments, *self.parameters]
        if not (wanted := _differentiable(inputs)):
            return [None] * len(inputs)
        found = iter(torch.autograd.grad(outputs, wanted, seeds, allow_unused=self.allow_unused_input))
        return [next(found) if tensor.requires_grad else None for tensor in inputs]

    def install(self) -> Callable[..., Any]:
        if not isinstance(module := self.function, torch.nn.Module):
            return self.call
        module.forward = _GraphedForward(module, self)
        return module

    def call(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs:
            raise GraphError(
                f"A graphed callable takes its arguments by position, but got the keywords {list(kwargs)}."
            )
        try:
            arguments = self.structure.flatten_up_to(args)
        except ValueError as error:
            raise GraphError(
                f"The arguments of a graphed callable must be nested as its samples were. {error}"
            ) from None
        for position, (given, sample) in enumerate(zip(arguments, self.arguments, strict=True)):
            _check_like_sample(position, given, sample)
        return pytree.tree_unflatten(_Replay.apply(self, *arguments, *self.parameters), self.output_structure)


class _GraphedForward:
    def __init__(self, module: torch.nn.Module, graphed: _Graphed) -> None:
        self.module, self.graphed, self.ungraphed = module, graphed, module.forward
        self.training, self.addresses = module.training, self._addresses()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.module.training != self.training:
            return self.ungraphed(*args, **kwargs)
        if self._addresses() != self.addresses:
            raise GraphError(
                "A parameter or buffer was replaced after this module was graphed, and the graph still reads the old "
                "one. Copy new values in place, as load_state_dict does by default."
            )
        return self.graphed.call(*args, **kwargs)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        """A copy of the module has other weights, so it runs ungraphed."""
        return copy.deepcopy(self.ungraphed, memo)

    def _addresses(self) -> list[int]:
        return [tensor.data_ptr() for tensor in (*self.module.parameters(), *self.module.buffers())]


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, graphed: _Graphed, *inputs: torch.Tensor) -> tuple[Any, ...]:
        ctx.graphed = graphed
        ctx.call = graphed.awaiting_backward = object()
        _fill(graphed.arguments, inputs[: len(graphed.arguments)])
        graphed.forward_graph.replay()
        outputs = _detached(graphed.outputs)
        constants = (it for it, needed in zip(outputs, graphed.is_differentiable, strict=True) if not needed)
        ctx.mark_non_differentiable(*(it for it in constants if isinstance(it, torch.Tensor)))
        return tuple(outputs)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        graphed: _Graphed = ctx.graphed
        if graphed.awaiting_backward is not ctx.call:
            raise GraphError(
                "A graphed callable keeps the activations of its latest call, for one backward pass, and this call's "
                "are gone. Run each backward before the next forward, and do not use retain_graph."
            )
        graphed.awaiting_backward = None
        used = [gradient for gradient, needed in zip(gradients, graphed.is_differentiable, strict=True) if needed]
        _fill(graphed.output_gradients, used)
        graphed.backward_graph.replay()
        # Copies, because autograd may keep a gradient as `.grad`, and the next replay would overwrite that.
        return None, *(None if gradient is None else gradient.clone() for gradient in graphed.input_gradients)


def _apart(samples: Any) -> Any:
    """Replaces each sample that shares memory with an earlier one, since they may be given different values later."""
    seen: list[torch.Tensor] = []

    def separate(sample: torch.Tensor) -> torch.Tensor:
        if any(spans_overlap(sample, other) for other in seen):
            sample = sample.detach().clone().requires_grad_(sample.requires_grad)
        seen.append(sample)
        return sample

    return pytree.tree_map_only(torch.Tensor, separate, samples)


def _parameters_of(module: torch.nn.Module) -> list[torch.Tensor]:
    if module._forward_hooks or module._forward_pre_hooks or module._backward_hooks:
        raise GraphError("A module must have no hooks when it is graphed. Register them after make_graphed_callables.")
    if any(buffer.requires_grad for buffer in module.buffers()):
        raise GraphError(
            "In a graphed module only parameters may require grad, but a buffer does. Make it a parameter."
        )
    return list(module.parameters())


def _check_like_sample(position: int, given: Any, sample: torch.Tensor) -> None:
    expected = (tuple(sample.shape), sample.dtype, sample.device)
    found = (tuple(given.shape), given.dtype, given.device) if isinstance(given, torch.Tensor) else given
    if found != expected:
        raise GraphError(
            f"Argument {position} of this graphed callable must match its sample in shape, dtype and device, "
            f"{expected}, but got {found}. Graph the callable once per shape."
        )
    if given.requires_grad and not sample.requires_grad and torch.is_grad_enabled():
        raise GraphError(
            f"Argument {position} requires grad but its sample did not, so no gradient was captured for it. Give the "
            "sample requires_grad=True."
        )


def _fill(targets: Sequence[torch.Tensor], sources: Sequence[torch.Tensor]) -> None:
    moves = [
        (target, source)
        for target, source in zip(targets, sources, strict=True)
        if (target.data_ptr(), target.stride()) != (source.data_ptr(), source.stride())
    ]
    # A source may be a view of any target, as when the samples are passed in another order.
    overwritten = {target.untyped_storage().data_ptr() for target, _ in moves}
    moves = [(to, it.clone() if it.untyped_storage().data_ptr() in overwritten else it) for to, it in moves]
    for target, source in moves:
        target.copy_(source)


def _differentiable(values: Sequence[Any]) -> list[torch.Tensor]:
    return [value for value in values if isinstance(value, torch.Tensor) and value.requires_grad]


def _detached(values: Sequence[Any]) -> list[Any]:
    return [value.detach() if isinstance(value, torch.Tensor) else value for value in values]
