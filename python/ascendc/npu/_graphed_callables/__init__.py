"""`make_graphed_callables`: functions and modules whose forward and backward passes are graph replays.

Graphing takes three steps. `variables` finds the Python values that the callable can read, `warm_up` runs the callable
to learn its side effects, and `capture` records its graphs. At each call, `graphed` checks those values and then either
replays, as an `autograd` node, or runs the original.
"""

from typing import Any

import torch

from ascendc._errors import GraphError
from ascendc.npu._graphed_callables import internals
from ascendc.npu._graphed_callables.graphed import GraphedCallable
from ascendc.npu.graphs import Pool, is_current_stream_capturing


def make_graphed_callables(
    callables: Any,
    sample_args: tuple[Any, ...],
    num_warmup_iters: int = 3,
    allow_unused_input: bool = False,
    pool: Pool | None = None,
) -> Any:
    """Graphs one callable with its tuple of sample arguments, or a tuple of each. A module is changed in place.

    A call returns what the original would. When a replay could not, the original runs instead.
    `pool` has no effect: each callable has memory of its own, so that they can run in any order.
    """
    if torch.is_autocast_enabled("npu") and torch.is_autocast_cache_enabled():
        raise GraphError("make_graphed_callables does not support the autocast cache. Pass cache_enabled=False.")
    if is_current_stream_capturing():
        raise GraphError("Captures cannot be nested. Call make_graphed_callables before the outer one.")
    is_single = not isinstance(callables, tuple)
    if is_single:
        callables, sample_args = (callables,), (sample_args,)
    if len(callables) != len(sample_args):
        raise GraphError(f"There are {len(callables)} callables but {len(sample_args)} tuples of sample arguments.")

    graphed: list[GraphedCallable] = []
    for original, samples in zip(callables, sample_args, strict=True):
        module = original if isinstance(original, torch.nn.Module) else None
        function = original if module is None else _original_forward(module)
        graphed.append(GraphedCallable(function, module, samples, num_warmup_iters, allow_unused_input, graphed))
    for each in graphed:
        if each.module is not None:
            if isinstance(each.module.forward, GraphedCallable):
                each.previous = each.module.forward
            each.module.forward = each
    results = tuple(each if each.module is None else each.module for each in graphed)
    return results[0] if is_single else results


def _original_forward(module: torch.nn.Module) -> Any:
    """Raises if the module cannot be graphed."""
    if any(internals.hooks_of(module)):
        raise GraphError("A module must have no hooks when it is graphed. Register them after make_graphed_callables.")
    if any(buffer.requires_grad for buffer in module.buffers()):
        raise GraphError(
            "In a graphed module only parameters may require grad, but a buffer does. Make it a parameter."
        )
    return module.forward.function if isinstance(module.forward, GraphedCallable) else module.forward
